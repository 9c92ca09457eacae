import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { devicesOf } from "../../model/devices.js";
import { configField, deviceField, type FieldId, type Fields, NO_FIELDS, textAt } from "../../model/fields.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { isNew, type Resource, titleOf } from "../../provider/resource.js";
import { entriesIn } from "./entries.js";

// What has to lie inside a network's subnet: the fixed addresses of NICs, and the targets of forwards and load balancers.

export const FAMILIES = ["ipv4", "ipv6"] as const;

export const subnetField = (family: string): FieldId => configField(`${family}.address`);

/**
 * The server checks new addresses against the old subnet, and after the change it fails every write to what has an old
 * one. So the users go without their addresses while the subnet changes.
 */
export function* moveUsersToNewSubnet(network: Resource): Proposals {
  for (const family of FAMILIES.filter((each) => network.edits.some(({ id }) => id === subnetField(each)))) {
    const [field, subnet] = [`${family}.address`, textAt(network.after, subnetField(family))];
    for (const user of network.graph.users(network)) {
      const isListener = network.graph.parentOf(user) === network;
      if (isListener && isNew(network)) continue;
      const strays = (fields: Fields | undefined): Held[] =>
        (isListener ? targetsIn(fields) : fixedAddressesIn(fields, network, field)).filter(({ address }) =>
          isOutside(subnet, address),
        );
      const [held, kept] = [strays(user.before), strays(user.after)];
      for (const { address } of kept) {
        const message = `The ${titleOf(user)} has the ${isListener ? "target" : "fixed address"} ${address}, which is outside ${subnet}.`;
        yield refuse({ field, message, mend: "Change both in one deploy." });
      }
      if (held.length === 0 || kept.length > 0) continue;
      // A load balancer's ports name its backends.
      const ids = new Set([...held.map(({ id }) => id), ...(user.before?.has("backends") ? ["ports" as const] : [])]);
      const writes = [...ids].map((id) => ({ id, after: Array.isArray(user.before?.get(id)) ? [] : undefined }));
      const does = `gives up ${[...new Set(held.map(({ address }) => address))].join(", ")}`;
      yield { waitsFor: { resource: user, interim: { writes, does } } };
    }
  }
}

/** An address, and the field that holds it. */
interface Held {
  readonly id: FieldId;
  readonly address: string;
}

function fixedAddressesIn(fields: Fields = NO_FIELDS, network: Resource, key: string): Held[] {
  return [...devicesOf(fields)].flatMap(([name, device]) => {
    const address = textAt(device, key);
    const link = device.get("nictype") === "bridged" ? device.get("parent") : device.get("network");
    return address && link === network.address.name ? { id: deviceField(name, key), address } : [];
  });
}

/** The addresses that a forward or a load balancer sends traffic to. */
export function targetsIn(fields: Fields = NO_FIELDS): Held[] {
  return [...fields].flatMap(([id, value]) => {
    const targets = id === configField("target_address") ? [value] : entriesIn(value).map((it) => it.target_address);
    return targets.flatMap((address) => (typeof address === "string" ? { id, address } : []));
  });
}

/** Whether an address is of the subnet's family, and not in it. */
export function isOutside(subnet: string | undefined, address: string): boolean {
  if (!subnet || !ipaddr.isValidCIDR(subnet)) return false;
  const range = ipaddr.parseCIDR(subnet);
  return isIP(address) === (range[0].kind() === "ipv4" ? 4 : 6) && !ipaddr.parse(address).match(range);
}

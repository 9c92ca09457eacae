import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { devicesOf, networkOf } from "../../model/devices.js";
import {
  configField,
  deviceField,
  type FieldId,
  type Fields,
  type FieldWrite,
  NO_FIELDS,
  sameValue,
  textAt,
} from "../../model/fields.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { isNew, type Resource, titleOf } from "../../provider/resource.js";
import { entriesAt, entriesIn, type ListEntry } from "./entries.js";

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
      const ids = new Set(held.map(({ id }) => id));
      const writes = isListener ? withoutTargetsOutside(subnet, user.before) : [...ids].map((id) => ({ id }));
      const does = `gives up ${[...new Set(held.map(({ address }) => address))].join(", ")}`;
      yield { waitsFor: { resource: user, interim: { writes, does } } };
    }
  }
}

/** The writes that take from a forward or a load balancer what leads outside a subnet, and nothing else. */
function withoutTargetsOutside(subnet: string | undefined, fields: Fields = NO_FIELDS): FieldWrite[] {
  const isStray = (address: unknown): boolean => typeof address === "string" && isOutside(subnet, address);
  const inside = (id: FieldId): ListEntry[] => entriesAt(fields, id).filter((it) => !isStray(it.target_address));
  const backends = inside("backends");
  const ports = inside("ports").flatMap((port) => {
    if (!Array.isArray(port.target_backend)) return port;
    const names = port.target_backend.filter((name) => backends.some((backend) => backend.name === name));
    return names.length > 0 ? { ...port, target_backend: names } : [];
  });
  const target = configField("target_address");
  const writes: FieldWrite[] = [
    { id: "backends", after: backends },
    { id: "ports", after: ports },
    { id: target, after: isStray(fields.get(target)) ? undefined : fields.get(target) },
  ];
  return writes.filter(({ id, after }) => fields.has(id) && !sameValue(fields.get(id), after));
}

/** An address, and the field that holds it. */
interface Held {
  readonly id: FieldId;
  readonly address: string;
}

function fixedAddressesIn(fields: Fields = NO_FIELDS, network: Resource, key: string): Held[] {
  return [...devicesOf(fields)].flatMap(([name, device]) => {
    const address = textAt(device, key);
    return address && networkOf(device, undefined)?.name === network.address.name
      ? { id: deviceField(name, key), address }
      : [];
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

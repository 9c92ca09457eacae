import ipaddr from "ipaddr.js";
import { keyOf } from "../../model/address.js";
import { groupBy, oncePer } from "../../model/collections.js";
import type { Device } from "../../model/devices.js";
import { type Fields, pathOf, textAt } from "../../model/fields.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { type Graph, isNew, type Resource, titleOf } from "../../provider/resource.js";
import { isBridgeWithDns, typeOfNetwork } from "../networking/network.js";
import { locationOf } from "./placement.js";
import { expandOver } from "./state.js";

// The server takes no two NICs with one fixed address or one DNS name on a network, even where an instance is stopped.

/** A NIC on a network that the server knows. */
interface Attachment {
  readonly instance: Resource;
  readonly nic: string;
  readonly device: Device;
  readonly network: Resource;
  readonly vlan: string | undefined;
}

/** The NICs of an instance with these fields of its own, over its profiles as they are now or as the plan leaves them. */
function attachmentsOf(instance: Resource, fields: Fields | undefined, when: "before" | "after"): Attachment[] {
  if (!fields) return [];
  const { graph, address } = instance;
  return [...expandOver(instance, fields, when).devices].flatMap(([nic, device]) => {
    const name = device.get("type") === "nic" ? textAt(device, "network") : undefined;
    const network = name === undefined ? undefined : graph.find({ kind: "network", project: address.project, name });
    return network ? { instance, nic, device, network, vlan: textAt(device, "vlan") } : [];
  });
}

interface Claim {
  readonly id: string;
  readonly instance: Resource;
  readonly field: string;
  readonly title: string;
}

const claimsAt = (when: "before" | "after") =>
  oncePer((graph: Graph) =>
    groupBy(
      graph.all("instance").flatMap((instance) => claimsOf(instance, when)),
      ({ id }) => id,
    ),
  );

const [heldNow, heldAfterwards] = [claimsAt("before"), claimsAt("after")];

/** Refuses an address that another instance keeps, and waits for one that another gives up. */
export function* claimFixedAddresses(instance: Resource): Proposals {
  const { graph } = instance;
  for (const { id, field, title } of claimsOf(instance, "after")) {
    const holders = heldNow(graph).get(id) ?? [];
    if (holders.some((claim) => claim.instance === instance)) continue;
    const other = heldAfterwards(graph)
      .get(id)
      ?.find((claim) => claim.instance !== instance)?.instance;
    if (other) yield refuse({ field, message: `The ${titleOf(other)} has ${title} too.`, mend: "Choose another." });
    for (const { instance: holder } of other ? [] : holders) {
      const message = `It takes ${title} from the ${titleOf(holder)}, but each would have to change before the other.`;
      const mend = "Move that one to a free address in a deploy of its own first.";
      yield { waitsFor: { resource: holder, onCycle: { field, message, mend } } };
    }
  }
}

function claimsOf(instance: Resource, when: "before" | "after"): Claim[] {
  return attachmentsOf(instance, instance[when], when).flatMap(({ nic, device, network, vlan }) =>
    ["ipv4.address", "ipv6.address"].flatMap((key) => {
      const written = textAt(device, key) ?? "";
      const scope = written === "" ? undefined : scopeOf(instance, network, when);
      if (scope === undefined || !ipaddr.isValid(written)) return [];
      const address = ipaddr.parse(written).toString();
      const id = JSON.stringify([keyOf(network.address), scope, vlan, address]);
      const title = `the address ${address} on the ${titleOf(network)}`;
      return { id, instance, field: `devices.${nic}.${key}`, title };
    }),
  );
}

/** Where an address must be unique: each cluster member has its own bridge. Absent: the member is not chosen yet. */
function scopeOf(instance: Resource, network: Resource, when: "before" | "after"): string | undefined {
  const { graph, desired } = instance;
  if (!graph.server.clustered || typeOfNetwork(network, network[when]) !== "bridge") return "all";
  const planned = when === "after" ? instance.member : undefined;
  const target = desired?.manifest.target;
  return planned ?? locationOf(instance) ?? (target?.startsWith("@") ? undefined : target);
}

/** A managed bridge gives each NIC the DNS name of its instance. */
const dnsNameOf = ({ address }: Resource): string => address.name.toLowerCase();

const instancesByName = oncePer((graph: Graph) => groupBy(graph.all("instance"), dnsNameOf));

const changesNics = ({ edits }: Resource): boolean =>
  edits.some(({ id }) => id === "profiles" || ["network", "vlan"].includes(pathOf(id)[2] ?? ""));

export function* refuseSharedDnsName(instance: Resource): Proposals {
  if (isNew(instance) || instance.action === "rename" || changesNics(instance))
    yield* refuseSharedName(instance, instance.after);
}

/** A profile changes before its instances do, so it must suit them as they are now. */
export function* refuseSharedDnsNamesOfUsers(profile: Resource): Proposals {
  if (!changesNics(profile)) return;
  for (const user of profile.graph.users(profile)) if (user.after) yield* refuseSharedName(user, user.before);
}

function* refuseSharedName(instance: Resource, fields: Fields | undefined): Proposals {
  const { graph } = instance;
  const own = namedNicsOf(instance, fields);
  const sameName =
    instancesByName(graph)
      .get(dnsNameOf(instance))
      ?.filter((other) => other !== instance) ?? [];
  const all = [...own, ...sameName.flatMap((other) => namedNicsOf(other, other.after))];
  for (const [index, { nic, network, vlan }] of own.entries()) {
    const conflict = all.slice(index + 1).find((other) => other.network === network && other.vlan === vlan);
    if (!conflict) continue;
    const isOwn = conflict.instance === instance;
    const other = isOwn ? `its ${conflict.nic}` : `its namesake in project "${conflict.instance.address.project}"`;
    yield refuse({
      field: `devices.${nic}`,
      message: `The ${nic} of the ${titleOf(instance)} and ${other} would have one DNS name on the ${titleOf(network)}.`,
      mend: `Use another ${isOwn ? "network" : "name or network"}, or give the network dns.mode: "none".`,
    });
  }
}

function namedNicsOf(instance: Resource, fields: Fields | undefined): Attachment[] {
  return attachmentsOf(instance, fields, "after").filter(({ network }) => isBridgeWithDns(network, network.after));
}

import { groupBy, oncePer } from "../../model/collections.js";
import { networkOf } from "../../model/devices.js";
import { type Fields, partsOf, pathOf, textAt } from "../../model/fields.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { type Graph, isNew, type Resource, titleOf } from "../../provider/resource.js";
import { isBridgeWithDns } from "../networking/network.js";
import { expandOver, profilesOf } from "./state.js";

// The server takes no two NICs with one DNS name on a network, even where an instance is stopped.

/** A NIC on a network that the server knows. */
interface Attachment {
  readonly instance: Resource;
  readonly nic: string;
  readonly network: Resource;
  readonly vlan: string | undefined;
}

/** The NICs of an instance with these fields of its own, over its profiles as the plan leaves them. */
function attachmentsOf(instance: Resource, fields: Fields | undefined): Attachment[] {
  if (!fields) return [];
  const { graph, address } = instance;
  return [...expandOver(instance, fields, "after").devices].flatMap(([nic, device]) => {
    const link = networkOf(device, address.project);
    const network = link && graph.find(link);
    return network ? { instance, nic, network, vlan: textAt(device, "vlan") } : [];
  });
}

/** A managed bridge gives each NIC the DNS name of its instance. */
const dnsNameOf = ({ address }: Resource): string => address.name.toLowerCase();

const instancesByName = oncePer((graph: Graph) => groupBy(graph.all("instance"), dnsNameOf));

const changesNics = ({ edits }: Resource): boolean =>
  edits.some(({ id }) => id === "profiles" || ["network", "parent", "vlan"].includes(pathOf(id)[2] ?? ""));

export function* refuseSharedDnsName(instance: Resource): Proposals {
  if (isNew(instance) || instance.action === "rename" || changesNics(instance))
    yield* refuseSharedName(instance, instance.after);
}

export function* refuseSharedDnsNamesOfUsers(profile: Resource): Proposals {
  if (!changesNics(profile)) return;
  for (const user of profile.graph.users(profile)) {
    if (user.after) yield* refuseSharedName(user, takesAllOf(profile, user) ? user.after : user.before);
  }
}

/** A profile's write reaches an instance before the instance's own write, even if that one leaves the profile. */
function takesAllOf(profile: Resource, instance: Resource): boolean {
  const [old, own] = [partsOf(instance.before), partsOf(instance.after)];
  const isHiddenLater = [...partsOf(profile.after)].some(
    (part) => part?.startsWith("devices.") && own.has(part) && !old.has(part),
  );
  return profilesOf(instance, instance.after).includes(profile) && !isHiddenLater;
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
  return attachmentsOf(instance, fields).filter(({ network }) => isBridgeWithDns(network, network.after));
}

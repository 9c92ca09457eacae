import { groupBy, oncePer } from "../../model/collections.js";
import type { Fields } from "../../model/fields.js";
import { type Draft, isNew, type Scene, titleOf } from "../draft.js";
import { isBridgeWithDns } from "../networking/gateways.js";
import { type Attachment, attachmentsOf } from "./attachments.js";

// A managed bridge gives each NIC the DNS name of its instance, and the server takes no two NICs with one name.

const dnsNameOf = ({ address }: Draft): string => address.name.toLowerCase();
const instancesByName = oncePer((scene: Scene) => groupBy(scene.all("instance"), dnsNameOf));
const changesNics = ({ edits }: Draft): boolean =>
  edits.some(({ id }) => id === "profiles" || /^devices \S+ (network|vlan)$/.test(id));

export function verifyDnsName(instance: Draft): void {
  if (isNew(instance) || instance.action === "rename" || changesNics(instance)) {
    refuseSharedName(instance, instance, instance.after);
  }
}

/** A profile changes before its instances do, so it must suit them as they are now. */
export function verifyDnsNamesOfUsers(profile: Draft): void {
  if (!changesNics(profile)) return;
  for (const user of profile.scene.users(profile)) if (user.after) refuseSharedName(profile, user, user.before);
}

function refuseSharedName(subject: Draft, instance: Draft, fields: Fields | undefined): void {
  const { scene } = instance;
  const own = namedNicsOf(instance, fields);
  const namesakes =
    instancesByName(scene)
      .get(dnsNameOf(instance))
      ?.filter((other) => other !== instance) ?? [];
  const all = [...own, ...namesakes.flatMap((other) => namedNicsOf(other, other.after))];
  for (const [index, { nic, network, vlan }] of own.entries()) {
    const rival = all.slice(index + 1).find((other) => other.network === network && other.vlan === vlan);
    if (!rival) continue;
    const isOwn = rival.instance === instance;
    const other = isOwn ? `its ${rival.nic}` : `its namesake in project "${rival.instance.address.project}"`;
    scene.refuse(subject, {
      field: `devices.${nic}`,
      message: `The ${nic} of the ${titleOf(instance)} and ${other} would have one DNS name on the ${titleOf(network)}.`,
      mend: `Use another ${isOwn ? "network" : "name or network"}, or give the network dns.mode: "none".`,
    });
  }
}

function namedNicsOf(instance: Draft, fields: Fields | undefined): Attachment[] {
  return attachmentsOf(instance, fields, "after").filter(({ network }) =>
    isBridgeWithDns(network.address, network.after),
  );
}

import { keyMatcher } from "@lxdcdk/core/manifest";
import { configKeyOf, labelOf } from "../../model/fields.js";
import { checkMember, membersOf, refuseUnlessClustered } from "../cluster/members.js";
import { constructPathOf, type Draft } from "../draft.js";

/** The keys that each member of a cluster has for itself. */
export const isMemberKey = keyMatcher([
  "core.{https,bgp,debug,dns,metrics,storage_buckets}_address",
  "core.bgp_routerid",
  "core.syslog_socket",
  "cluster.https_address",
  "maas.machine",
  "network.ovs.connection",
  "storage.*_volume",
  "storage.linstor.satellite.name",
]);

export function reviewKeys(draft: Draft): void {
  const { scene, address, declared, live, edits } = draft;
  if (declared && address.parent !== undefined) {
    refuseUnlessClustered(draft, "target");
    checkMember(draft, "target", address.parent);
  }
  if (live?.body.unreadable !== undefined) {
    scene.refuse(draft, { message: `The keys of member "${address.parent}" cannot be read: ${live.body.unreadable}.` });
  }
  for (const edit of edits) {
    const key = configKeyOf(edit.id) ?? "";
    if (key === "core.https_address" && edit.before !== undefined) edit.note = "clients on the old address are cut off";
    if (!declared || address.parent !== undefined || !isMemberKey(key) || !membersOf(scene)) continue;
    scene.refuse(draft, { field: key, message: "Each cluster member has this key for itself.", mend: "Set `target`." });
  }
}

/** A key has one owner. One that moves between two in one plan is not put back, and takes its first value along. */
export function settleSharedKeys(draft: Draft): void {
  const { scene, declared, address } = draft;
  const others = scene.all(draft.kind.name).filter((other) => other !== draft);
  for (const id of declared?.wanted.keys() ?? []) {
    const overlaps = (other: Draft): boolean => other.address.parent === address.parent || !isMemberKey(labelOf(id));
    for (const other of others.filter(overlaps)) {
      if (other.marker?.declared[id] !== undefined || other.declared?.wanted.has(id)) {
        const message = `This key also belongs to ${constructPathOf(other)}.`;
        scene.refuse(draft, { field: labelOf(id), message, mend: "Declare it in one place." });
      } else if (other.live?.marker?.declared[id] !== undefined) handOver(id, other, draft);
    }
  }
}

function handOver(id: string, from: Draft, to: Draft): void {
  from.edits = from.edits.filter((edit) => edit.id !== id);
  if (!to.marker) return;
  const first = from.live?.marker?.baseline?.[id];
  const baseline = Object.entries(to.marker.baseline ?? {}).filter(([other]) => other !== id);
  if (first !== undefined) baseline.push([id, first]);
  to.marker = { ...to.marker, baseline: baseline.length > 0 ? Object.fromEntries(baseline) : undefined };
}

import { configKeyOf, type Fields } from "../../model/fields.js";
import { checkMember, membersOf, refuseUnlessClustered } from "../cluster/members.js";
import { defineKind } from "../define.js";
import { type Draft, titleOf } from "../draft.js";
import type { Kind } from "../kind.js";
import { listEverywhere } from "../listing.js";
import { deleteConfirmed } from "../procedures.js";
import { namesIn, sameItems } from "./name-sets.js";

export const clusterGroup: Kind = defineKind({
  name: "cluster-group",
  noun: "cluster group",
  scope: "server",
  markerHost: "ledger",
  extensions: ["clustering_groups"],
  collection: () => ["cluster", "groups"],
  movable: ["name"],
  fields: ["members"],
  chosen: ["instances.vm.cpu.*"],
  impacts: [["none", ["*"]]],
  isShared: ({ name }) => name === "default",
  list: async (listing) => (listing.client.server.clustered ? listEverywhere(clusterGroup, listing) : []),
  // Incus works out what "auto" stands for, and stores that.
  storedAs: (id, wanted, actual, codeChanged) =>
    id === "members" ? sameItems(wanted, actual) : wanted === "auto" && !codeChanged,

  review(draft) {
    const { scene, declared } = draft;
    if (!declared) return;
    refuseUnlessClustered(draft, "members");
    for (const member of namesIn(declared.wanted.get("members"))) checkMember(draft, "members", member);
    if (scene.world.server.extensions.has("clustering_groups_config")) return;
    const message = "This server keeps no config for a group: it lacks the API extension clustering_groups_config.";
    if ([...declared.wanted.keys()].some(configKeyOf)) scene.refuse(draft, { field: "config", message });
  },

  verify(draft) {
    // Without a server, the groups that the app does not declare are unknown.
    if (!membersOf(draft.scene)) return;
    for (const member of namesIn(draft.before?.get("members"))) keepInSomeGroup(draft, member);
  },

  // The server deletes only an empty group.
  remove: (job) =>
    deleteConfirmed(job, ({ body }) =>
      clusterGroup.write(job.client, job.address, { ...body, members: [] }, undefined),
    ),
});

/** Asked to take a member out of its last group, Incus keeps it there without a word. So it joins its next one first. */
function keepInSomeGroup(draft: Draft, member: string): void {
  const { scene } = draft;
  const hasIt = (fields: Fields | undefined) => namesIn(fields?.get("members")).includes(member);
  const keepers = scene.all(clusterGroup.name).filter(({ after }) => hasIt(after));
  const [next] = keepers;
  if (!next) {
    const message = `Member "${member}" would be in no group, which the server does not allow.`;
    scene.refuse(draft, { field: "members", message, mend: "Add it to another group first." });
  } else if (!keepers.some(({ before }) => hasIt(before))) {
    const message = `Member "${member}" goes from here to the ${titleOf(next)}, but each would have to change before the other.`;
    const mend = "A member must always be in some group: put it in both, in a deploy of its own first.";
    draft.handovers.push({ giver: next, impasse: { field: "members", message, mend } });
  }
}

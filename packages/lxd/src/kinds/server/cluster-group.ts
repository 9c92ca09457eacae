import { configKeyOf } from "../../model/fields.js";
import { checkMember, membersOf, refuseUnlessClustered } from "../cluster/members.js";
import { defineKind } from "../define.js";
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
    const kept = new Set(draft.scene.all(clusterGroup.name).flatMap(({ after }) => namesIn(after?.get("members"))));
    for (const member of namesIn(draft.before?.get("members")).filter((name) => !kept.has(name))) {
      const message = `Member "${member}" would be in no group, which the server does not allow.`;
      draft.scene.refuse(draft, { field: "members", message, mend: "Add it to another group first." });
    }
  },

  // The server deletes only an empty group.
  remove: (job) =>
    deleteConfirmed(job, ({ body }) =>
      clusterGroup.write(job.client, job.address, { ...body, members: [] }, undefined),
    ),
});

import { CATALOG } from "@lxdcdk/core/catalog";
import { configKeyOf, type Fields } from "../../model/fields.js";
import { membersOf, refuseUnknownMember, refuseUnlessClustered } from "../../provider/cluster/members.js";
import { listEverywhere } from "../../provider/listing.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import type { DesiredResource, Resource } from "../../provider/resource.js";
import { deleteSteps, type RestKind, restKind } from "../../provider/rest.js";
import { namesIn, sameItems } from "./access.js";

export const clusterGroup: RestKind = restKind(CATALOG["cluster-group"], {
  chosen: ["instances.vm.cpu.*"],
  impacts: [["none", ["*"]]],
  serverMade: { isBuiltIn: ({ name }) => name === "default" },
  schema: {
    // Incus works out what "auto" stands for, and stores that.
    storedAs: (id, wanted, actual, codeChanged) =>
      id === "members" ? sameItems(wanted, actual) : wanted === "auto" && !codeChanged,
  },
  api: { list: async (listing) => (listing.client.server.clustered ? listEverywhere(clusterGroup, listing) : []) },
  review: { desired: [refuseImpossibleGroup], final: [keepMembersInSomeGroup] },
  // The server deletes only an empty group.
  delete: () =>
    deleteSteps((job, { body }) => job.api.write(job.client, job.address, { ...body, members: [] }, undefined)),
});

function* refuseImpossibleGroup(resource: DesiredResource): Proposals {
  const { graph, desired } = resource;
  yield* refuseUnlessClustered(resource, "members");
  for (const member of namesIn(desired.fields.get("members"))) yield* refuseUnknownMember(resource, "members", member);
  if (graph.server.extensions.has("clustering_groups_config")) return;
  const message = "This server keeps no config for a group: it lacks the API extension clustering_groups_config.";
  if ([...desired.fields.keys()].some(configKeyOf)) yield refuse({ field: "config", message });
}

/** Asked to take a member out of its last group, Incus silently keeps it there. So it joins its next group first. */
function* keepMembersInSomeGroup({ graph, before }: Resource): Proposals {
  // Without a server, the groups that the app does not declare are unknown.
  if (!membersOf(graph)) return;
  for (const member of namesIn(before?.get("members"))) {
    const hasIt = (fields: Fields | undefined): boolean => namesIn(fields?.get("members")).includes(member);
    const groups = graph.all("cluster-group").filter(({ after }) => hasIt(after));
    const [next] = groups;
    if (!next) {
      const message = `Member "${member}" would be in no group, which the server does not allow.`;
      yield refuse({ field: "members", message, mend: "Add it to another group first." });
    } else if (!groups.some((group) => hasIt(group.before))) {
      const both = [...new Set([next.before, next.after].flatMap((fields) => namesIn(fields?.get("members"))))].sort();
      const writes = [{ id: "members", after: both } as const];
      yield { waitsFor: { resource: next, interim: { writes, does: "gets its new members", isHarmless: true } } };
    }
  }
}

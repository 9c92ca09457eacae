import { CATALOG, DEFAULT_FEATURES } from "@lxdcdk/core/catalog";
import { unlessMissing } from "../../client/index.js";
import { DEFAULT_PROJECT } from "../../model/address.js";
import { configField, configKeyOf, isOn } from "../../model/fields.js";
import { type Job, runSteps, type Steps } from "../../provider/job.js";
import { apiOf, isBuiltIn, isImplicit } from "../../provider/kind.js";
import { awaitDeletes, type Proposals, refuse } from "../../provider/proposal.js";
import { type Resource, titlesOf } from "../../provider/resource.js";
import { deleteSteps, restKind, updateSteps } from "../../provider/rest.js";
import { tightenLast } from "./restrictions.js";

export const project = restKind(CATALOG.project, {
  schema: { defaults: new Map(DEFAULT_FEATURES.map((key) => [configField(key), "true"])) },
  impacts: [["none", ["*"]]],
  serverMade: { isBuiltIn: ({ name }) => name === DEFAULT_PROJECT },
  review: { desired: [refuseUnlessEmpty], removed: [refuseUnlessEmpty], final: [tightenLast] },
  update: (resource) => (mustBeEmpty(resource) ? whileEmpty(updateSteps(resource)) : updateSteps(resource)),
  delete: (resource) =>
    whileEmpty(
      deleteSteps(({ client }) => {
        // Images that the server cached for the project's instances would keep it from being empty.
        const cached = usersOf(resource).filter(({ kind, live }) => live && isImplicit(kind, live));
        return Promise.all(
          cached.map(({ kind, address }) => unlessMissing(client.write("DELETE", apiOf(kind).url(address)))),
        );
      }),
    ),
});

/** The server counts any profile as content, a lease or a history too. */
function whileEmpty(steps: Steps): Steps {
  const hasProfiles = ({ resource }: Job): boolean => isOn(resource.before?.get(configField("features.profiles")));
  return [(job) => (hasProfiles(job) ? job.withoutRecords(job.address.name, steps) : runSteps(job, steps))];
}

/** The features that the plan switches, and that the server switches only in an empty project. */
function switchedFeatures({ edits }: Resource): string[] {
  return edits.flatMap(({ id, before, after }) => {
    const key = configKeyOf(id);
    // Zones alone can be switched on later.
    const allowed = isOn(before) === isOn(after) || (key === CATALOG["network-zone"].feature && isOn(after));
    return key?.startsWith("features.") && !allowed ? key : [];
  });
}

function mustBeEmpty(resource: Resource): boolean {
  return resource.action === "rename" || switchedFeatures(resource).length > 0;
}

function* refuseUnlessEmpty(resource: Resource): Proposals {
  if (!resource.live || !resource.after || !mustBeEmpty(resource)) return;
  yield* awaitDeletes(usersOf(resource));
  const contents = usersOf(resource).filter((content) => content.action !== "delete");
  if (contents.length === 0) return;
  const reason = `while it holds ${titlesOf(contents)}.`;
  if (resource.action === "rename")
    yield refuse({ field: "name", message: `The server cannot rename a project ${reason}` });
  for (const field of switchedFeatures(resource))
    yield refuse({ field, message: `The server cannot change a project's features ${reason}` });
}

function usersOf(resource: Resource): Resource[] {
  return resource.graph.users(resource).filter(({ kind, address }) => !isBuiltIn(kind, address));
}

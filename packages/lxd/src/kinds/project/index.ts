import { CATALOG, DEFAULT_FEATURES } from "@lxdcdk/core/catalog";
import { unlessMissing } from "../../client/index.js";
import { DEFAULT_PROJECT } from "../../model/address.js";
import { configField, configKeyOf, isOn } from "../../model/fields.js";
import { apiOf, isBuiltIn, isImplicit } from "../../provider/kind.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { type Resource, titlesOf } from "../../provider/resource.js";
import { deleteSteps, restKind } from "../../provider/rest.js";
import { tightenLast } from "./restrictions.js";

export const project = restKind(CATALOG.project, {
  schema: { defaults: new Map(DEFAULT_FEATURES.map((key) => [configField(key), "true"])) },
  impacts: [["none", ["*"]]],
  serverMade: { isBuiltIn: ({ name }) => name === DEFAULT_PROJECT },
  review: { desired: [refuseUnlessEmpty], removed: [refuseUnlessEmpty], final: [tightenLast] },
  delete: (resource) =>
    deleteSteps(({ client }) => {
      // Images that the server cached for the project's instances would keep it from being empty.
      const cached = usersOf(resource).filter(({ kind, live }) => live && isImplicit(kind, live));
      return Promise.all(
        cached.map(({ kind, address }) => unlessMissing(client.write("DELETE", apiOf(kind).url(address)))),
      );
    }),
});

function* refuseUnlessEmpty(resource: Resource): Proposals {
  if (!resource.live || !resource.after) return;
  const contents = usersOf(resource).filter((content) => content.action !== "delete");
  if (contents.length === 0) return;
  const reason = `while it holds ${titlesOf(contents)}.`;
  if (resource.action === "rename")
    yield refuse({ field: "name", message: `The server cannot rename a project ${reason}` });
  for (const { id, before, after } of resource.edits) {
    const key = configKeyOf(id);
    // Zones alone can be switched on later.
    const allowed = isOn(before) === isOn(after) || (key === CATALOG["network-zone"].feature && isOn(after));
    if (!key?.startsWith("features.") || allowed) continue;
    yield refuse({ field: key, message: `The server cannot change a project's features ${reason}` });
  }
}

function usersOf(resource: Resource): Resource[] {
  return resource.graph.users(resource).filter(({ kind, address }) => !isBuiltIn(kind, address));
}

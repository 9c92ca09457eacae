import type { Reference } from "@lxdcdk/core/manifest";
import { type Address, DEFAULT_PROJECT } from "../model/address.js";
import type { Draft, Scene } from "./draft.js";
import { featureOf } from "./feature.js";
import type { Kind } from "./kind.js";
import { hasFeature, project } from "./project.js";
import { storagePool } from "./storage-pool.js";

/** The project, pool and parent that a resource is in. */
export function enclosuresOf(kind: Kind, { project: inProject, pool, parent }: Address): Reference[] {
  const enclosures: Reference[] = [];
  if (inProject !== undefined)
    enclosures.push({
      kind: project.name,
      name: inProject,
      field: ["project"],
      optional: inProject === DEFAULT_PROJECT,
    });
  if (pool !== undefined) enclosures.push({ kind: storagePool.name, name: pool, field: ["pool"] });
  if (parent !== undefined && kind.parentKind)
    enclosures.push({ kind: kind.parentKind, name: parent, pool, field: ["parent"] });
  return enclosures;
}

/** The project in which a resource really lands when it is sent to `name`. */
export function landingProject(
  kind: Kind,
  name: string,
  find: (address: Address) => Draft | undefined,
): string | undefined {
  if (kind.scope === "server") return undefined;
  if (kind.feature === undefined || name === DEFAULT_PROJECT) return name;
  const holder = find({ kind: project.name, name });
  const feature = holder && featureOf(kind, holder.scene.world.server);
  return !feature || hasFeature(holder, feature) ? name : DEFAULT_PROJECT;
}

export function isEnclosure({ field }: Reference): boolean {
  return field.length === 1 && ["project", "pool", "parent"].includes(field[0] ?? "");
}

/** A tenant may use what is in the default project, such as an uplink, without being shown it. */
export function isOutOfSight(reference: Reference, scene: Scene): boolean {
  return reference.project === DEFAULT_PROJECT && !scene.find({ kind: project.name, name: DEFAULT_PROJECT });
}

import type { Reference, ResourceManifest } from "@lxdcdk/core/manifest";
import type { Address } from "../../model/address.js";
import { serverLacks } from "../absence.js";
import type { Draft, Scene } from "../draft.js";
import type { Kind } from "../kind.js";

/** What a declared instance or volume starts as a copy of. */
export function originalReferences(resource: ResourceManifest | undefined): Reference[] {
  const copyOf = resource?.options?.copyOf;
  if (!copyOf) return [];
  const { name, snapshot, project, pool = resource.pool } = copyOf;
  const original = { kind: resource.kind, name, project, pool, field: ["copyOf"], optional: true };
  if (snapshot === undefined) return [original];
  return [original, { ...original, kind: `${resource.kind}-snapshot`, parent: name, name: snapshot }];
}

/** The original of an instance or a volume must be there when the copy is made, and may go afterwards. */
export function refuseMissingOriginal(draft: Draft): void {
  const { scene, kind, address, declared } = draft;
  const copyOf = declared?.resource.options?.copyOf;
  if (!copyOf) return;
  const { name, snapshot, pool = address.pool, project = declared.project } = copyOf;
  const message = whatIsMissing(scene, kind, { kind: kind.name, project, pool, name }, snapshot);
  if (message) scene.refuse(draft, { field: "copyOf", message });
}

/** Says so if an instance or a volume, or its snapshot, will not be there once the plan is applied. */
export function whatIsMissing(scene: Scene, kind: Kind, address: Address, snapshot?: string): string | undefined {
  const { name } = address;
  const original = scene.find(address);
  if (original ? !original.after : serverLacks(scene, kind, address))
    return `There is no ${kind.name} "${name}" to copy.`;
  if (snapshot === undefined || !original) return undefined;

  const known = scene.find({ ...address, kind: `${kind.name}-snapshot`, parent: name, name: snapshot });
  const { live } = original;
  const isMissing = known ? !known.after : !live || serverLacks(scene, kind, live.address, "snapshots", snapshot);
  return isMissing ? `The ${kind.name} "${name}" has no snapshot "${snapshot}".` : undefined;
}

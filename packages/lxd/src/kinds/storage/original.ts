import type { Reference, ResourceManifest } from "@lxdcdk/core/manifest";
import type { Question } from "../../model/live.js";
import type { Draft } from "../draft.js";
import { landingProject } from "../enclosure.js";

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
  const message = whatIsMissing(draft);
  if (message) draft.scene.refuse(draft, { field: "copyOf", message });
}

function whatIsMissing({ scene, kind, address, declared }: Draft): string | undefined {
  const copyOf = declared?.resource.options?.copyOf;
  if (!copyOf) return undefined;
  const { name, snapshot, pool = address.pool } = copyOf;
  const project = landingProject(kind, copyOf.project ?? declared.project, (place) => scene.find(place));
  const original = scene.find({ kind: kind.name, project, pool, name });
  if (!original?.after) return `There is no ${kind.name} "${name}" to copy.`;
  if (snapshot === undefined) return undefined;

  const known = scene.find({ kind: `${kind.name}-snapshot`, project, pool, parent: name, name: snapshot });
  const path = original.live && kind.url(original.live.address, "snapshots", snapshot);
  const isMissing = known ? !known.after : !path || scene.world.ask(lacks(path));
  return isMissing ? `The ${kind.name} "${name}" has no snapshot "${snapshot}".` : undefined;
}

function lacks(path: string): Question<boolean> {
  return { id: `lacks ${path}`, answer: async (client) => (await client.find(path)) === undefined };
}

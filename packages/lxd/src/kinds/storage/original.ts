import type { Reference, ResourceManifest } from "@lxdcdk/core/manifest";
import type { Address } from "../../model/address.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { type DesiredResource, type Graph, isNew, serverLacks } from "../../provider/resource.js";

/** What a declared instance or volume starts as a copy of. */
export function originalReferences(manifest: ResourceManifest | undefined): Reference[] {
  const copyOf = manifest?.options?.copyOf;
  if (!copyOf) return [];
  const { name, snapshot, project, pool = manifest.pool } = copyOf;
  const original = { kind: manifest.kind, name, project, pool, field: ["copyOf"], optional: true };
  if (snapshot === undefined) return [original];
  return [original, { ...original, kind: `${manifest.kind}-snapshot`, parent: name, name: snapshot }];
}

/** The original of an instance or a volume must be there when the copy is made, and may go afterwards. */
export function* refuseMissingOriginal(resource: DesiredResource): Proposals {
  const { graph, address, desired } = resource;
  const copyOf = desired.manifest.options?.copyOf;
  if (!copyOf || !isNew(resource)) return;
  const { name, snapshot, pool = address.pool, project = desired.project } = copyOf;
  const message = whatIsMissing(graph, { kind: address.kind, project, pool, name }, snapshot);
  if (message) yield refuse({ field: "copyOf", message });
}

/** Says so if an instance or a volume, or its snapshot, will not be there once the plan is applied. */
export function whatIsMissing(graph: Graph, address: Address, snapshot?: string): string | undefined {
  const { kind, name } = address;
  const original = graph.find(address);
  if (original ? !original.after : serverLacks(graph, address)) return `There is no ${kind} "${name}" to copy.`;
  if (snapshot === undefined || !original) return undefined;

  const known = graph.find({ ...address, kind: `${kind}-snapshot`, parent: name, name: snapshot });
  const { live } = original;
  const isMissing = known ? !known.after : !live || serverLacks(graph, live.address, "snapshots", snapshot);
  return isMissing ? `The ${kind} "${name}" has no snapshot "${snapshot}".` : undefined;
}

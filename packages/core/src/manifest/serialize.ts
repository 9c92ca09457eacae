import type { Manifest } from "./schema.js";

/** The manifest with its stacks, resources, rollouts and keys sorted. Other lists keep their order, which means something. */
export function canonicalManifest(manifest: Manifest): Manifest {
  const stacks = manifest.stacks
    .map((stack) => ({
      ...stack,
      resources: stack.resources.toSorted(byPath),
      rollouts: stack.rollouts?.toSorted(byPath),
    }))
    .sort((a, b) => compare(a.name, b.name));
  return sortKeys({ ...manifest, stacks });
}

/** The text of `manifest.json`. Equal meaning gives equal bytes. */
export function serializeManifest(manifest: Manifest): string {
  return serializeCanonical(canonicalManifest(manifest));
}

/** The same, for a manifest that is sorted already. */
export function serializeCanonical(manifest: Manifest): string {
  return `${JSON.stringify(manifest, undefined, 2)}\n`;
}

/** A copy of plain data with the keys of every object sorted, and without those that are `undefined`. */
export function sortKeys<Data>(data: Data): Data {
  if (typeof data !== "object" || data === null) return data;
  if (Array.isArray(data)) return data.map(sortKeys) as Data;
  const sorted: Record<string, unknown> = {};
  for (const key of Object.keys(data).sort()) {
    const value = sortKeys((data as Record<string, unknown>)[key]);
    if (value === undefined) continue;
    if (key !== "__proto__") sorted[key] = value;
    else Object.defineProperty(sorted, key, { value, enumerable: true, writable: true, configurable: true });
  }
  return sorted as Data;
}

const byPath = (a: { path: string }, b: { path: string }): number => compare(a.path, b.path);

// Not localeCompare, whose order differs between machines.
function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

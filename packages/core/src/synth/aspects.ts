import type { IConstruct } from "constructs";
import { sortKeys } from "../manifest/index.js";
import type { NameIndex } from "./name-index.js";
import { type AppliedAspect, type CheckedResource, type Declared, METADATA } from "./protocol.js";

/** Calls each aspect's `visit`, also on constructs that an aspect adds under the one that it is visiting. */
export function visitAspects(app: IConstruct): void {
  walk(app, [], (construct, { aspect, visited }) => {
    if (!aspect.visit || visited.has(construct)) return;
    visited.add(construct);
    aspect.visit(construct);
  });
}

/** Calls each aspect's `check` with the rendered resources. */
export function checkAspects(
  app: IConstruct,
  resources: ReadonlyMap<IConstruct, Declared>,
  nameIndex: NameIndex,
): void {
  walk(app, [], (construct, { aspect }) => {
    const resource = resources.get(construct);
    aspect.check?.(construct, resource && withMergedConfig(resource, nameIndex));
  });
}

function walk(
  construct: IConstruct,
  inherited: readonly AppliedAspect[],
  apply: (construct: IConstruct, aspect: AppliedAspect) => void,
): void {
  const own = construct.node.metadata.filter(({ type }) => type === METADATA.aspect);
  const aspects = own.length === 0 ? inherited : [...inherited, ...own.map(({ data }) => data as AppliedAspect)];
  for (const aspect of aspects) apply(construct, aspect);
  for (const child of construct.node.children) walk(child, aspects, apply);
}

function withMergedConfig(resource: Declared, nameIndex: NameIndex): CheckedResource {
  const profiles = (resource.manifest.spec.profiles ?? []) as readonly string[];
  const layers = [...profiles.flatMap((name) => nameIndex.find(resource, { kind: "profile", name })), resource];
  // The server does not store an empty value, so it does not override a profile's value.
  const entries = layers.flatMap(({ manifest }) => Object.entries(manifest.spec.config ?? {}));
  const mergedConfig = Object.fromEntries(entries.filter(([, value]) => value !== ""));
  // A copy, so that a check cannot change the manifest.
  return sortKeys({ ...resource.manifest, mergedConfig });
}

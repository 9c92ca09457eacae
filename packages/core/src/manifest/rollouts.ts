import type { HookManifest, MemberManifest, RolloutManifest } from "./schema.js";

export function hooksOf({ before = [], after = [] }: MemberManifest): HookManifest[] {
  return [...before, ...after];
}

export function allHooksOf(rollouts: readonly RolloutManifest[] = []): HookManifest[] {
  return rollouts.flatMap(({ members }) => members.flatMap(hooksOf));
}

/** A construct path and those of all the constructs around it, from the stack down. */
export function enclosingPaths(path: string): string[] {
  return path.split("/").map((_id, depth, ids) => ids.slice(0, depth + 1).join("/"));
}

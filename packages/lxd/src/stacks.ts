import { inputsOf, LxdcdkError, type Manifest, type StackManifest, type Value } from "@lxdcdk/core/manifest";
import type { Site } from "./observe/servers.js";

/** A deployed stack, named without its code. */
export interface StackSelector {
  readonly name: string;
  /** @default the default remote */
  readonly remote?: string;
  /** Its home project. @default the remote's default project */
  readonly project?: string;
  /** Take whichever project has a stack of this name. @default false */
  readonly anyProject?: boolean;
}

/** The selected stacks, those that they depend on, and all that share a remote with any of these. */
export function stacksInvolved({ stacks }: Manifest, isSelected: (stack: StackManifest) => boolean): StackManifest[] {
  const selected = stacks.filter(isSelected);
  if (selected.length === stacks.length) return selected;
  const paths = selected.flatMap((stack) => [
    ...stack.resources.flatMap(({ dependsOn = [], triggers = [] }) => [...dependsOn, ...triggers]),
    ...inputsOf(valuesOf(stack)).flatMap((input) => (input.$token === "attribute" ? input.path : [])),
  ]);
  const needed = new Set(paths.map((path) => path.split("/")[0]));
  const remotes = new Set(stacks.filter((it) => isSelected(it) || needed.has(it.name)).map(({ remote }) => remote));
  return stacks.filter(({ remote }) => remotes.has(remote));
}

/** Everything in a stack that can hold a token. */
export function valuesOf({ resources, outputs }: StackManifest): Value[] {
  return [
    ...resources.flatMap(({ spec, options = {} }) => [spec, options as Value]),
    ...Object.values(outputs).map(({ value }) => value),
  ];
}

/** The home project of the one stack of this name on the server. */
export function homeOnServer({ manifest: { name }, world, home }: Site): string {
  const homes = new Set(world.resources.flatMap(({ marker }) => (marker?.stack === name ? marker.home : [])));
  if (homes.size <= 1) return [...homes][0] ?? home;
  throw new LxdcdkError({
    message: `There is a stack "${name}" in each of the projects ${[...homes].sort().join(", ")}.`,
    mend: "Say which with --project.",
  });
}

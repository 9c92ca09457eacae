import { LxdcdkError, type Manifest, pathMatcher, type StackManifest } from "@lxdcdk/core/manifest";

/** The stacks that the command line names, or has a glob for. None means all. */
export function selectStacks({ stacks }: Manifest, names: readonly string[]): readonly StackManifest[] {
  const known = stacks.map((stack) => stack.name);
  const unknown = names.filter((name) => !known.some(pathMatcher([name])));
  if (unknown.length > 0) {
    const isPath = unknown.some((name) => name.includes("/"));
    const hint = isPath ? " For a single construct, diff and deploy take --only PATH." : "";
    const mend = known.length > 0 ? `Its stacks are: ${known.join(", ")}.${hint}` : undefined;
    throw new LxdcdkError(unknown.map((name) => ({ message: `The app has no stack named "${name}".`, mend })));
  }
  return names.length === 0 ? stacks : stacks.filter((stack) => pathMatcher(names)(stack.name));
}

/** No name of a stack has one of these characters. */
export const isGlob = (name: string): boolean => /[*?[{]/.test(name);

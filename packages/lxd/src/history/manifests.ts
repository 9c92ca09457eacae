import {
  allHooksOf,
  inputsOf,
  LxdcdkError,
  MANIFEST_VERSION,
  type Manifest,
  parseManifest,
  type ResourceManifest,
  type StackManifest,
} from "@lxdcdk/core/manifest";
import { closureOf } from "../model/collections.js";
import { flatten, looksLikeCredential } from "../model/fields.js";
import { valuesOf } from "../observe/servers.js";
import type { PlannedStack } from "../plan/context.js";
import type { Program } from "../plan/planner.js";
import { constructPathOf } from "../provider/resource.js";

// The manifest that a history keeps of a deploy.

/** A stack with the stacks that it reads from, which a plan needs too. A sensitive output may be a secret in plain text. */
export function manifestFor(name: string, { stacks, name: app }: Pick<Manifest, "stacks" | "name">): Manifest {
  const needed = closureOf([name], (each) => stacks.filter((stack) => stack.name === each).flatMap(stacksNamedIn));
  const withoutSensitive = (stack: StackManifest): StackManifest => ({
    ...stack,
    outputs: Object.fromEntries(Object.entries(stack.outputs).filter(([, { sensitive }]) => !sensitive)),
  });
  return {
    version: MANIFEST_VERSION,
    name: app,
    stacks: stacks.filter((it) => needed.has(it.name)).map(withoutSensitive),
  };
}

function stacksNamedIn(stack: StackManifest): string[] {
  const paths = [
    ...stack.resources.flatMap(({ dependsOn = [], triggers = [] }) => [...dependsOn, ...triggers]),
    ...inputsOf(valuesOf(stack)).flatMap((input) => (input.$token === "attribute" ? input.path : [])),
    ...allHooksOf(stack.rollouts).map(({ instance }) => instance),
  ];
  return paths.map((path) => path.split("/")[0] ?? "");
}

/**
 * What a stack is once a plan has succeeded. A plan of a part of it leaves the rest as the previous manifest has it.
 * Absent: that is not known.
 */
export function deployedBy(
  { request, resources }: Program,
  stack: PlannedStack,
  readPrevious: () => Manifest | undefined,
): Manifest | undefined {
  const { name } = stack.manifest;
  const own = resources.filter(({ desired, live }) =>
    desired ? desired.stack === name : live?.marker?.stack === name && live.marker.home === stack.home,
  );
  const app = { name: request.app, stacks: request.stacks.map(({ manifest }) => manifest) };
  if (own.every(({ selected }) => selected)) return manifestFor(name, app);

  const previous = readPrevious();
  const former = previous?.stacks.find((each) => each.name === name);
  if (!previous || !former) return undefined;
  const planned = new Set(
    own.filter(({ selected }) => selected).flatMap((it) => [constructPathOf(it), it.live?.marker?.path]),
  );
  const merged = [
    ...former.resources.filter(({ path }) => !planned.has(path)),
    ...stack.manifest.resources.filter(({ path }) => planned.has(path)),
  ];
  const paths = new Set(merged.map(({ path }) => path));
  const isKnown = (path: string): boolean => paths.has(path) || !path.startsWith(`${name}/`);
  const outputs = Object.entries(former.outputs).filter(([, { value }]) =>
    inputsOf(value).every((input) => input.$token !== "attribute" || input.of || isKnown(input.path)),
  );
  const stacks = new Map([...previous.stacks, ...app.stacks].map((each) => [each.name, each]));
  stacks.set(name, { ...former, resources: merged, outputs: Object.fromEntries(outputs) });
  try {
    return parseManifest(JSON.stringify(manifestFor(name, { name: previous.name, stacks: [...stacks.values()] })));
  } catch (error) {
    // The old part needs something that the new part has dropped.
    if (!LxdcdkError.is(error)) throw error;
    return undefined;
  }
}

/** Whoever can read a history can read the config of instances and profiles too, but not that of other kinds. */
export function holdsCredential({ stacks }: Manifest): boolean {
  const isExposed = ({ kind, spec }: ResourceManifest): boolean =>
    kind !== "instance" &&
    kind !== "profile" &&
    [...flatten(spec)].some(([id, value]) => looksLikeCredential(id) && inputsOf(value).length === 0);
  return stacks.some(({ resources }) => resources.some(isExposed));
}

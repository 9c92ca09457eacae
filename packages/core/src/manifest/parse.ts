import en from "zod/v4/locales/en.js";
import { inputsOf } from "./evaluate.js";
import { LxdcdkError, type Problem } from "./problem.js";
import { allHooksOf } from "./rollouts.js";
import { MANIFEST_VERSION, type Manifest, manifestSchema } from "./schema.js";
import type { Value } from "./value.js";

/** A manifest past these is refused. */
export const MANIFEST_LIMITS = { bytes: 128 * 1024 * 1024, depth: 100 } as const;

const MEND = "Run `lxdcdk synth` to write it again.";
const MAX_PROBLEMS = 20;

/** Reads the content of `manifest.json`. */
export function parseManifest(content: Uint8Array | string): Manifest {
  checkManifestSize(content);
  let data: unknown;
  try {
    const bytes = typeof content === "string" ? Buffer.from(content) : content;
    data = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (cause) {
    const reason = cause instanceof SyntaxError ? `valid JSON (${cause.message})` : "UTF-8 text";
    throw new LxdcdkError({ message: `The manifest is not ${reason}.`, mend: MEND }, { cause });
  }
  checkVersion(data);
  if (isDeeperThan(MANIFEST_LIMITS.depth, data)) {
    throw new LxdcdkError(`The manifest is nested more than ${MANIFEST_LIMITS.depth} levels deep.`);
  }
  const issues = manifestSchema.safeParse(data, { error: en().localeError }).error?.issues;
  // The data itself is returned, since zod's copy would lack keys named `__proto__`.
  const manifest = data as Manifest;
  const problems: Problem[] =
    issues?.map(({ path, message }) => ({ field: path.join("."), message: `The manifest is damaged. ${message}.` })) ??
    brokenPaths(manifest);
  if (problems.length === 0) return manifest;
  throw new LxdcdkError(problems.slice(0, MAX_PROBLEMS).map((problem) => ({ ...problem, mend: MEND })));
}

export function checkManifestSize(content: Uint8Array | string): void {
  if (Buffer.byteLength(content) <= MANIFEST_LIMITS.bytes) return;
  throw new LxdcdkError({
    message: `The manifest is larger than ${MANIFEST_LIMITS.bytes / 1024 / 1024} MiB.`,
    mend: "Split the app, or give large content as files instead of strings.",
  });
}

function checkVersion(data: unknown): void {
  const version = (data as { version?: unknown } | null)?.version;
  if (version === MANIFEST_VERSION) return;
  if (typeof version !== "number" || version < MANIFEST_VERSION) {
    throw new LxdcdkError({ message: "This is not an lxdcdk manifest: it has no known version.", mend: MEND });
  }
  throw new LxdcdkError({
    message: `The manifest has version ${version}, but this lxdcdk reads version ${MANIFEST_VERSION}.`,
    mend: "Upgrade lxdcdk.",
  });
}

export function isDeeperThan(levels: number, data: unknown): boolean {
  if (typeof data !== "object" || data === null) return false;
  return levels === 0 || Object.values(data).some((item) => isDeeperThan(levels - 1, item));
}

function brokenPaths({ stacks }: Manifest): Problem[] {
  const problems: Problem[] = [];
  const stackNames = new Set<string>();
  const paths = new Set<string>();
  const declare = (known: Set<string>, path: string): void => {
    if (known.has(path)) problems.push({ path, message: "The manifest declares this twice." });
    known.add(path);
  };
  for (const stack of stacks) {
    declare(stackNames, stack.name);
    for (const { path } of stack.resources) {
      declare(paths, path);
      if (path.startsWith(`${stack.name}/`)) continue;
      problems.push({ path, message: `The manifest lists this under another stack, "${stack.name}".` });
    }
  }

  const expect = (known: Set<string>, target: string, path: string): void => {
    if (!known.has(target)) problems.push({ path, message: `This needs "${target}", which the manifest lacks.` });
  };
  const expectInputs = (value: Value | undefined, path: string): void => {
    for (const input of inputsOf(value)) {
      if (input.$token === "attribute") expect(input.of ? stackNames : paths, input.path, path);
    }
  };
  for (const stack of stacks) {
    for (const { path, spec, options, dependsOn = [], triggers = [] } of stack.resources) {
      for (const target of [...dependsOn, ...triggers]) expect(paths, target, path);
      expectInputs([spec, (options ?? null) as Value], path);
    }
    for (const { instance, spec } of allHooksOf(stack.rollouts)) {
      expect(paths, instance, stack.name);
      expectInputs(spec, stack.name);
    }
    for (const [name, { value }] of Object.entries(stack.outputs)) expectInputs(value, `${stack.name}/${name}`);
  }
  return problems;
}

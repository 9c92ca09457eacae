import { App, LxdcdkError, type Manifest, type Problem, Stack, type StackProps } from "../../src/index.js";
import type { ResourceManifest, Synthesis } from "../../src/manifest/index.js";
import { synthesize } from "../../src/synth/index.js";

/** Fills the stack `s`, and may add others to its app. */
export type Define = (stack: Stack, app: App) => unknown;

export function synthesisOf(define: Define, props?: StackProps): Synthesis {
  const app = new App();
  define(new Stack(app, "s", props), app);
  return synthesize(app);
}

export function manifestOf(define: Define): Manifest {
  return synthesisOf(define).manifest;
}

export function resourceOf(define: Define, path = "s/it"): ResourceManifest {
  const resources = manifestOf(define).stacks.flatMap((stack) => stack.resources);
  return resources.find((resource) => resource.path === path)!;
}

export function problemsIn(work: () => unknown): readonly Problem[] {
  try {
    work();
    return [];
  } catch (error) {
    if (!LxdcdkError.is(error)) throw error;
    return error.problems;
  }
}

export function errorsOf(define: Define): readonly Problem[] {
  return problemsIn(() => synthesisOf(define));
}

/** Each error as `path field: message mend`. */
export function reportOf(define: Define): string[] {
  return errorsOf(define).map(describe);
}

export function warningsOf(define: Define): string[] {
  return synthesisOf(define).warnings.map(describe);
}

function describe({ path, field, message, mend }: Problem): string {
  return [`${[path, field].filter(Boolean).join(" ")}:`, message, mend].filter(Boolean).join(" ");
}

export const SEEDED = { seed: 20_240_101, numRuns: 200 };

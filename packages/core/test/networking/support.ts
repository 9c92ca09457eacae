import { App, LxdcdkError, Stack } from "@lxdcdk/core";
import type { ResourceManifest } from "@lxdcdk/core/manifest";
import { synthesize } from "@lxdcdk/core/synth";

type Define = (stack: Stack, app: App) => unknown;

/** The manifest of the construct `s/it`. */
export function manifestOf(define: Define): ResourceManifest | undefined {
  const app = new App();
  define(new Stack(app, "s"), app);
  return synthesize(app)
    .manifest.stacks.flatMap(({ resources }) => resources)
    .find(({ path }) => path === "s/it");
}

/** Each mistake as `field: message`. */
export function mistakesIn(define: Define): string[] {
  try {
    manifestOf(define);
    return [];
  } catch (error) {
    if (!LxdcdkError.is(error)) throw error;
    return error.problems.map(({ field, message }) => `${field}: ${message}`);
  }
}

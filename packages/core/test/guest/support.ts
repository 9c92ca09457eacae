import { App, Container, Stack } from "@lxdcdk/core";
import type { ResourceManifest, Synthesis } from "@lxdcdk/core/manifest";
import { synthesize } from "@lxdcdk/core/synth";

type Fill = (container: Container, stack: Stack) => unknown;

/** Synthesizes an app with the container `s/c`, and gives its resources by their paths below that. */
export function synthesized(fill: Fill): Synthesis & { resources: Record<string, ResourceManifest> } {
  const app = new App();
  const stack = new Stack(app, "s");
  fill(new Container(stack, "c", { image: "debian" }), stack);
  const synthesis = synthesize(app);
  const entries = synthesis.manifest.stacks[0]!.resources.map((it) => [it.path.replace(/^s\/(c\/)?/, ""), it]);
  return { ...synthesis, resources: Object.fromEntries(entries) };
}

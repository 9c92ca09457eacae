export type { ResourceManifest } from "@lxdcdk/core/manifest";
export type { Pattern, ResourcePattern } from "./match.js";
export { type ExpectedPlan, planBetween } from "./plan.js";
export { readSnapshot, type SynthFileOptions, synth, synthFile } from "./synth.js";
export type { Synthesized } from "./synthesized.js";

import type { Command } from "commander";
import { confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";
import { addRemovalOptions, locateStacks, type RemovalOptions } from "../workflow/removal.js";

export function define(command: Command): void {
  addRemovalOptions(command)
    .description("give up what the stacks own, and leave it as it is; needs no code")
    .action((stacks: string[]) => release(stacks, command.optsWithGlobals()));
}

function release(names: string[], options: RemovalOptions): Promise<void> {
  return withEngine(options, async (engine) => {
    const { stacks, manifest } = await locateStacks(engine, names, options);
    const deployment = await engine.planRelease(stacks, { manifest, ...waiting(options) });
    await confirmAndApply({ deployment, plan: deployment.plan }, options);
  });
}

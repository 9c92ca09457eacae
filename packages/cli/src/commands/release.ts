import type { Command } from "commander";
import { addStackOptions, type StackOptions } from "../options.js";
import { confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";
import { locateStacks } from "../workflow/locate.js";

export function define(command: Command): void {
  addStackOptions(command)
    .description("give up what the stacks own, and leave it as it is; needs no code")
    .action((stacks: string[]) => release(stacks, command.optsWithGlobals()));
}

function release(names: string[], options: StackOptions): Promise<void> {
  return withEngine(options, async (engine) => {
    const { stacks, manifest } = await locateStacks(engine, names, options);
    const deployment = await engine.planRelease(stacks, { manifest, ...waiting(options) });
    await confirmAndApply({ deployment, plan: deployment.plan }, options);
  });
}

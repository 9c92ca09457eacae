import type { Command } from "commander";
import { addPath, addStackOptions, type StackOptions } from "../options.js";
import { confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";
import { locateStacks } from "../workflow/locate.js";

interface DestroyOptions extends StackOptions {
  readonly includeRetained?: boolean;
  readonly only?: string[];
}

export function define(command: Command): void {
  addStackOptions(command)
    .description("remove what the stacks own; needs no code")
    .option("--only <path>", "only this construct path or glob, and what is below it (repeatable)", addPath)
    .option("--include-retained", "also delete what would be retained, such as volumes")
    .action((stacks: string[]) => destroy(stacks, command.optsWithGlobals()));
}

function destroy(names: string[], options: DestroyOptions): Promise<void> {
  return withEngine(options, async (engine) => {
    const { stacks, manifest } = await locateStacks(engine, names, options);
    const deployment = await engine.planDestroy(stacks, {
      includeRetained: options.includeRetained,
      only: options.only,
      manifest,
      ...waiting(options),
    });
    await confirmAndApply({ deployment, plan: deployment.plan }, options);
  });
}

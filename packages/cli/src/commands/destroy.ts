import type { Command } from "commander";
import { confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";
import { addRemovalOptions, locateStacks, type RemovalOptions } from "../workflow/removal.js";

interface DestroyOptions extends RemovalOptions {
  readonly includeRetained?: boolean;
}

export function define(command: Command): void {
  addRemovalOptions(command)
    .description("remove what the stacks own; needs no code")
    .option("--include-retained", "also delete what would be retained, such as volumes")
    .action((stacks: string[]) => destroy(stacks, command.optsWithGlobals()));
}

function destroy(names: string[], options: DestroyOptions): Promise<void> {
  return withEngine(options, async (engine) => {
    const { stacks, manifest } = await locateStacks(names, options);
    const deployment = await engine.planDestroy(stacks, {
      includeRetained: options.includeRetained,
      manifest,
      ...waiting(options),
    });
    await confirmAndApply({ deployment, plan: deployment.plan }, options);
  });
}

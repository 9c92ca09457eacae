import type { Command } from "commander";
import { assetOf } from "../app/load.js";
import {
  addConsentOptions,
  addProjectOption,
  addWriteOptions,
  positiveInteger,
  type StackOptions,
} from "../options.js";
import { type ApplyFlags, confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";
import { locateStack } from "../workflow/locate.js";

interface RollbackOptions extends StackOptions, ApplyFlags {
  readonly to?: number;
  readonly data?: boolean;
}

export function define(command: Command): void {
  addConsentOptions(addProjectOption(addWriteOptions(command)))
    .description("plan, ask, and bring a stack back to an earlier deploy; needs no code")
    .argument("<stack>", "the name of the stack")
    .option(
      "--to <number>",
      "an entry of the history (default: the last successful one before the newest)",
      positiveInteger,
    )
    .option("--data", "also restore the snapshots that the deploys after it took")
    .action((stack: string) => rollback(stack, command.optsWithGlobals()));
}

function rollback(name: string, options: RollbackOptions): Promise<void> {
  return withEngine(options, async (engine) => {
    const { stack, manifest, app } = await locateStack(engine, name, options);
    const { to, data } = options;
    const assets = app && ((sha256: string): string => assetOf(app, sha256));
    const deployment = await engine.planRollback(stack, {
      to,
      data,
      manifest,
      assets,
      ...waiting(options),
    });
    await confirmAndApply({ deployment, plan: deployment.plan }, options);
  });
}

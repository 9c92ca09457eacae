import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Command } from "commander";
import { addSelectionOptions, addWriteOptions, type GlobalOptions } from "../options.js";
import { type ApplyFlags, confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";
import { planApp } from "../workflow/plan-app.js";
import { openPlan } from "../workflow/saved-plan.js";

interface DeployOptions extends GlobalOptions, ApplyFlags {
  readonly plan?: string;
  readonly rollbackOnFailure?: boolean;
}

export function define(command: Command): void {
  addWriteOptions(addSelectionOptions(command))
    .description("plan, ask, and bring the server in line with the app")
    .option("--plan <file>", "apply a plan that diff --out saved")
    .option("--snapshot-expiry <expiry>", "when the server deletes those snapshots, such as 7d; implies --snapshot")
    .option("--rollback-on-failure", "if a change fails, undo what this run did; implies --snapshot")
    .action((stacks: string[]) => deploy(stacks, command.optsWithGlobals()));
}

async function deploy(stacks: string[], options: DeployOptions): Promise<void> {
  const { plan: file, only, replace, app, context, onDrift, restoreFrom, rollbackOnFailure } = options;
  const snapshot = options.snapshot || options.snapshotExpiry !== undefined;
  if (file !== undefined && (stacks.length > 0 || only || replace || app || context || restoreFrom)) {
    throw new LxdcdkError({
      message:
        "A saved plan is applied as it is, so stack names, --only, --replace, --restore-from, --app and --context do not go with --plan.",
      mend: "Give them to `lxdcdk diff --out FILE` instead.",
    });
  }
  await withEngine(options, async (engine) => {
    const wait = waiting(options);
    const planning =
      file === undefined
        ? planApp(engine, stacks, { ...options, snapshot }, wait)
        : openPlan(engine, file, { ...wait, onDrift, strict: options.strict, snapshot, rollbackOnFailure });
    await confirmAndApply(await planning, options);
  });
}

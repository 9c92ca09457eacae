import type { Command } from "commander";
import { addConsentOptions, addPath, type GlobalOptions, type SelectionOptions } from "../options.js";
import { runOnChange } from "../watch/loop.js";
import { confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";
import { planApp } from "../workflow/plan-app.js";
import { diff } from "./diff.js";

interface WatchOptions extends GlobalOptions, SelectionOptions {
  readonly deploy?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description("plan again whenever the app, or a file that it reads, changes")
    .argument("[stacks...]", "the stacks to work on, by name or glob (default: all of the app's)")
    .option("--deploy", "also apply the changes that need no consent, without asking")
    .option("--json", "print each plan, or the result of each deploy, as JSON")
    .optionsGroup("Selection and consent, by construct path or glob (repeatable):")
    .option("--only <path>", "only this, and what it depends on", addPath);
  addConsentOptions(command).action((stacks: string[]) => watch(stacks, command.optsWithGlobals()));
}

function watch(stacks: string[], options: WatchOptions): Promise<void> {
  const { restart, allowDataLoss, adopt } = options;
  return runOnChange((onImport) => {
    if (!options.deploy) return diff(stacks, { ...options, onImport });
    return withEngine(options, async (engine) => {
      const more = { ...waiting({}), onlyWithConsent: { restart, allowDataLoss, adopt } };
      await confirmAndApply(await planApp(engine, stacks, { ...options, onImport }, more), { ...options, yes: true });
    });
  });
}

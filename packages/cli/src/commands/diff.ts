import { LxdcdkError } from "@lxdcdk/core/manifest";
import { type Command, Option } from "commander";
import type { LoadOptions } from "../app/load.js";
import { EXIT } from "../exit-codes.js";
import { addSelectionOptions, type SelectionOptions } from "../options.js";
import { consentFlags } from "../render/consent.js";
import { renderMarkdown, renderMarkdownFailure } from "../render/markdown.js";
import { renderPlan } from "../render/plan.js";
import { renderJson, shellWords, toned } from "../render/text.js";
import { stderr, stdout } from "../terminal.js";
import { findMissingConsent } from "../workflow/consent.js";
import { withEngine } from "../workflow/engine.js";
import { planApp } from "../workflow/plan-app.js";
import { savePlan } from "../workflow/saved-plan.js";

interface DiffOptions extends LoadOptions, SelectionOptions {
  readonly exitCode?: boolean;
  readonly showMasked?: boolean;
  readonly markdown?: boolean;
  readonly json?: boolean;
  readonly out?: string;
}

export function define(command: Command): void {
  addSelectionOptions(command)
    .description("show what a deploy would do; never writes to the server")
    .option("--exit-code", "exit with 2 if there are changes")
    .option("--show-masked", "also list the live keys that are not changes, and why")
    .option("--out <file>", "save the plan for deploy --plan")
    .addOption(new Option("--markdown", "print the plan for a pull request").conflicts("json"))
    .option("--json", "print the plan as JSON")
    .action((stacks: string[]) => diff(stacks, command.optsWithGlobals()));
}

export async function diff(stacks: string[], options: DiffOptions): Promise<void> {
  const planned = await withEngine(options, (engine) => planApp(engine, stacks, options)).catch((error: unknown) => {
    if (options.markdown && LxdcdkError.is(error)) stdout.write(renderMarkdownFailure(error.problems));
    throw error;
  });
  const { plan, app } = planned;
  const { restart, allowDataLoss, adopt } = options;
  const flags = consentFlags(await findMissingConsent(plan, { restart, allowDataLoss, adopt })).join(" ");
  if (options.json) stdout.write(renderJson(plan));
  else if (options.markdown) stdout.write(renderMarkdown(plan, { warnings: app.warnings, flags }));
  else stdout.print([...renderPlan(plan), ...(flags ? [["A deploy will need: ", toned("bold", flags)]] : [])]);
  if (options.out !== undefined) {
    await savePlan(options.out, planned);
    stderr.print([["Saved. To apply it: ", toned("bold", shellWords(["lxdcdk", "deploy", "--plan", options.out]))]]);
  }
  if (options.exitCode && plan.changes.length > 0) process.exitCode = EXIT.changes;
}

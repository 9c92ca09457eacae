import type { Command } from "commander";
import type { GlobalOptions } from "../options.js";
import { renderExplanation } from "../render/explanation.js";
import { renderJson } from "../render/text.js";
import { stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";

interface ExplainOptions extends GlobalOptions {
  readonly project?: string;
  readonly pool?: string;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description("show where each effective value of an instance or volume comes from; needs no code")
    .argument("<name-or-path>", "an instance, a volume or a construct path")
    .argument("[key]", "only this key or device")
    .option("--project <name>", "the project that it is in")
    .option("--pool <name>", "the pool that the volume is in")
    .option("--json", "print JSON")
    .action((name: string, key: string | undefined) => explain(name, key, command.optsWithGlobals()));
}

async function explain(name: string, key: string | undefined, options: ExplainOptions): Promise<void> {
  const { project, pool } = options;
  const explanation = await withEngine(options, (engine) => engine.explain(name, { project, pool, key }));
  if (options.json) stdout.write(renderJson(explanation));
  else stdout.print(renderExplanation(explanation));
}

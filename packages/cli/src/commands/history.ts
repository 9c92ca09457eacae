import type { Command } from "commander";
import { addProjectOption, type StackOptions } from "../options.js";
import { renderHistory } from "../render/history.js";
import { renderJson } from "../render/text.js";
import { stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";
import { locateStack } from "../workflow/locate.js";

export function define(command: Command): void {
  addProjectOption(command)
    .description("list who deployed a stack, when, and what changed; needs no code")
    .argument("<stack>", "the name of the stack")
    .option("--json", "print JSON")
    .action((stack: string) => history(stack, command.optsWithGlobals()));
}

async function history(name: string, options: StackOptions): Promise<void> {
  const entries = await withEngine(options, async (engine) =>
    engine.history((await locateStack(engine, name, options)).stack),
  );
  if (options.json) stdout.write(renderJson(entries));
  else stdout.print(renderHistory(entries));
}

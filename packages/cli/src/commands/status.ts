import type { Command } from "commander";
import { EXIT } from "../exit-codes.js";
import type { GlobalOptions } from "../options.js";
import { renderStatus } from "../render/status.js";
import { renderJson } from "../render/text.js";
import { stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";

interface StatusOptions extends GlobalOptions {
  readonly project?: string;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description("run the health checks, and exit with 2 if anything is wrong; needs no code")
    .argument("[stacks...]", "the stacks to look at (default: all on the server)")
    .option("--project <name>", "only the stacks with this home project")
    .option("--json", "print JSON")
    .action((stacks: string[]) => status(stacks, command.optsWithGlobals()));
}

async function status(names: string[], options: StatusOptions): Promise<void> {
  const selection = { stacks: names.length > 0 ? names : undefined, project: options.project };
  const stacks = await withEngine(options, (engine) => engine.status(selection));
  if (options.json) stdout.write(renderJson(stacks));
  else stdout.print(renderStatus(stacks, Date.now()));
  if (!stacks.every(({ ok }) => ok)) process.exitCode = EXIT.unhealthy;
}

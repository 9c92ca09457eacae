import type { Command } from "commander";
import type { GlobalOptions } from "../options.js";
import { renderStackList } from "../render/stacks.js";
import { renderJson } from "../render/text.js";
import { stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";

interface LsOptions extends GlobalOptions {
  readonly project?: string;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description("list the stacks on the server, and what each owns; needs no code")
    .argument("[stacks...]", "the stacks to list (default: all on the server)")
    .option("--project <name>", "only the stacks whose home is this project")
    .option("--json", "print JSON")
    .action((stacks: string[]) => ls(stacks, command.optsWithGlobals()));
}

async function ls(names: string[], options: LsOptions): Promise<void> {
  const selection = { stacks: names.length > 0 ? names : undefined, project: options.project };
  const stacks = await withEngine(options, (engine) => engine.list(undefined, selection));
  if (options.json) stdout.write(renderJson(stacks));
  else if (stacks.length === 0 && options.project) stdout.print([[`No stacks are in project "${options.project}".`]]);
  else stdout.print(renderStackList(stacks));
}

import { LxdcdkError, pathMatcher } from "@lxdcdk/core/manifest";
import type { Command } from "commander";
import type { GlobalOptions } from "../options.js";
import { renderStackList } from "../render/stacks.js";
import { renderJson } from "../render/text.js";
import { stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";

interface LsOptions extends GlobalOptions {
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description("list the stacks on the server, and what each owns; needs no code")
    .argument("[stacks...]", "the stacks to list (default: all on the server)")
    .option("--json", "print JSON")
    .action((stacks: string[]) => ls(stacks, command.optsWithGlobals()));
}

async function ls(names: string[], options: LsOptions): Promise<void> {
  const deployed = await withEngine(options, (engine) => engine.list());
  const absent = names.filter((name) => !deployed.some((stack) => pathMatcher([name])(stack.name)));
  if (absent.length > 0) throw new LxdcdkError(absent.map((name) => ({ message: `No stack "${name}" is deployed.` })));
  const stacks = deployed.filter((stack) => names.length === 0 || pathMatcher(names)(stack.name));
  if (options.json) stdout.write(renderJson(stacks));
  else stdout.print(renderStackList(stacks));
}

import type { Command } from "commander";
import { addProjectOption, type StackOptions } from "../options.js";
import { renderJson } from "../render/text.js";
import { stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";
import { locateStacks } from "../workflow/locate.js";

export function define(command: Command): void {
  addProjectOption(command)
    .description("free a stack that a stuck run has locked; needs no code")
    .argument("<stacks...>", "the names of the stacks")
    .option("--json", "print JSON")
    .action((stacks: string[]) => unlock(stacks, command.optsWithGlobals()));
}

async function unlock(names: string[], options: StackOptions): Promise<void> {
  const [stacks, broken] = await withEngine(options, async (engine) => {
    const { stacks } = await locateStacks(engine, names, options);
    return [stacks, await engine.unlock(stacks)] as const;
  });
  if (options.json) return stdout.write(renderJson(broken));
  const free = stacks.map(({ name }) => name).filter((name) => !broken.some(({ stack }) => stack === name));
  stdout.print([
    ...broken.map(({ stack, holder }) => [`Broke the lease of stack "${stack}", which was held by ${holder}.`]),
    ...free.map((name) => [`Nobody holds the lease of stack "${name}".`]),
  ]);
}

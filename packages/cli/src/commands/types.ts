import { writeFile } from "node:fs/promises";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Command } from "commander";
import type { GlobalOptions } from "../options.js";
import { renderDeclarations } from "../render/declarations.js";
import { stderr } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";

export function define(command: Command): void {
  command
    .description("write the server's keys as types, so that a mistyped key fails tsc; needs no code")
    .option("--out <file>", "the declaration file", "lxdcdk-keys.d.ts")
    .action(() => types(command.optsWithGlobals()));
}

async function types(options: GlobalOptions & { readonly out: string }): Promise<void> {
  const keys = await withEngine(options, (engine) => engine.keys());
  await writeFile(options.out, renderDeclarations(keys)).catch((cause: Error) => {
    throw new LxdcdkError(`Cannot write ${options.out}: ${cause.message}.`, { cause });
  });
  stderr.print([
    [`Wrote the keys of ${keys.server} to ${options.out}. They count wherever tsconfig.json includes that file.`],
  ]);
}

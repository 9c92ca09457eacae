import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { App, Stack } from "@lxdcdk/core";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { synthesize } from "@lxdcdk/core/synth";
import type { ImportedApp } from "@lxdcdk/lxd";
import { type Command, InvalidArgumentError, Option } from "commander";
import { appNameFor } from "../init/app-name.js";
import { addPath, type GlobalOptions } from "../options.js";
import { renderProblems } from "../render/problems.js";
import { count, type Line, paragraphs, renderJson, section, shellWords, table } from "../render/text.js";
import { stderr, stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";

interface ImportCommandOptions extends GlobalOptions {
  readonly project?: string;
  readonly stack?: string;
  readonly only?: string[];
  readonly out?: string;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description("write an app for what is on the server; never writes to the server")
    .option("--project <name>", "only this project and what lives in it (default: the whole server)")
    .option("--stack <name>", "the name of the new stack (default: imported)", stackName)
    .addOption(
      new Option("--only <path>", "print the code for this resource of a stack, with any edits by hand (repeatable)")
        .argParser(addPath)
        .conflicts("stack"),
    )
    .option("--out <file>", "write the app to this file, which must not exist (default: print it)")
    .option("--json", "print the app, its resources and its secrets as JSON")
    .action(() => importApp(command.optsWithGlobals()));
}

function stackName(name: string): string {
  try {
    const app = new App();
    const stack = new Stack(app, name);
    synthesize(app);
    if (stack.name === name) return name;
  } catch (error) {
    if (!LxdcdkError.is(error)) throw error;
    throw new InvalidArgumentError(error.problems.map(({ message }) => message).join(" "));
  }
  throw new InvalidArgumentError("The name of a stack cannot hold a slash.");
}

async function importApp(options: ImportCommandOptions): Promise<void> {
  const { remote, project, stack, only, out, json } = options;
  const name = appNameFor(dirname(out ?? "."));
  const app = await withEngine(options, (engine) => engine.importApp({ remote, project, stack, name, only }));
  if (out !== undefined) save(out, app.source);
  if (json) return stdout.write(renderJson(app));
  if (out === undefined) stdout.write(app.source);
  stderr.print(only ? renderEdits(app) : renderReport(app, out));
}

function save(file: string, source: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, source, { flag: "wx" });
  } catch (cause) {
    const { code, syscall, message } = cause as NodeJS.ErrnoException;
    const isTaken = code === "EEXIST" && syscall === "open";
    throw new LxdcdkError(
      isTaken
        ? { message: `${file} exists, and was left as it is.`, mend: "Remove it, or give --out another name." }
        : { message: `Cannot write ${file}: ${message}.` },
      { cause },
    );
  }
}

function renderEdits({ notices, secrets }: ImportedApp): Line[] {
  const kept = secrets.length > 0 ? " Keep the secrets that your code has." : "";
  return paragraphs([
    renderProblems("notice", notices),
    [[`Copy the values that you want to keep into your code.${kept}`]],
  ]);
}

function renderReport({ resources, secrets, notices }: ImportedApp, file: string | undefined): Line[] {
  const variables = secrets.map(({ variable, path, field, isPart }) => [
    [variable],
    [`${isPart ? "in " : ""}${field} of ${path}`],
  ]);
  const app = file === undefined || file === "main.ts" ? [] : ["--app", file];
  const next = table([
    [[shellWords(["lxdcdk", "diff", ...app])], ["# shows that only ownership markers will be written"]],
    [[shellWords(["lxdcdk", "deploy", ...app, "--adopt", "**"])], ["# writes them"]],
  ]);
  return paragraphs([
    renderProblems("notice", notices),
    section("These look like credentials. Set each variable to its present value:", table(variables)),
    [[`Imported ${count(resources.length, "resource")}${file === undefined ? "" : ` into ${file}`}.`]],
    section(
      file === undefined ? "Save the app as main.ts, read it, and then:" : "Read it, and then:",
      resources.length > 0 ? next : [],
    ),
  ]);
}

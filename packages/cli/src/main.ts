import { Command, CommanderError } from "commander";
import rootPackage from "../../../package.json" with { type: "json" };
import { EXIT } from "./exit-codes.js";
import { addGlobalOptions } from "./options.js";
import { renderError } from "./render/error.js";
import { escapeControls } from "./render/text.js";
import { stderr, stdout } from "./terminal.js";

/** Loaded on demand, so that a command pays only for what it uses. */
const COMMANDS = new Map<string, () => Promise<{ define(command: Command): void }>>([
  ["synth", () => import("./commands/synth.js")],
  ["diff", () => import("./commands/diff.js")],
  ["deploy", () => import("./commands/deploy.js")],
  ["watch", () => import("./commands/watch.js")],
  ["exec", () => import("./commands/exec.js")],
  ["destroy", () => import("./commands/destroy.js")],
  ["release", () => import("./commands/release.js")],
  ["rollback", () => import("./commands/rollback.js")],
  ["history", () => import("./commands/history.js")],
  ["backup", () => import("./commands/backup.js")],
  ["restart", () => import("./commands/restart.js")],
  ["unlock", () => import("./commands/unlock.js")],
  ["status", () => import("./commands/status.js")],
  ["ls", () => import("./commands/ls.js")],
  ["outputs", () => import("./commands/outputs.js")],
  ["explain", () => import("./commands/explain.js")],
  ["graph", () => import("./commands/graph.js")],
  ["import", () => import("./commands/import.js")],
  ["types", () => import("./commands/types.js")],
  ["init", () => import("./commands/init.js")],
  ["sandbox", () => import("./commands/sandbox.js")],
  ["completion", () => import("./commands/completion.js")],
]);

const ALIASES = new Map([["plan", "diff"]]);

/** What other tools call the commands. */
const OTHER_NAMES = new Map(
  Object.entries({ preview: "diff", apply: "deploy", up: "deploy", down: "destroy", list: "ls" }),
);

const program = addGlobalOptions(new Command("lxdcdk"))
  .description("LXD and Incus infrastructure as TypeScript constructs")
  .version(rootPackage.version)
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ writeOut: stdout.write, writeErr: (text) => stderr.write(escapeControls(text)) })
  .exitOverride();

function report(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode;
    return;
  }
  stderr.print(renderError(error, program.opts().debug === true));
  process.exitCode = EXIT.error;
}

// Taken before the app runs, since `process.exit` throws in its callbacks, where an uncaught exception is handled too.
const exitProcess = process.exit.bind(process);

/** Does not wait for the event loop to empty, since an app may have left a timer or a connection open. */
async function exit(): Promise<never> {
  await Promise.all([stdout.flush(), stderr.flush()]);
  return exitProcess();
}

process.on("uncaughtException", (error) => {
  report(error);
  void exit();
});

async function main([first = "", ...rest]: readonly string[]): Promise<void> {
  const meant = OTHER_NAMES.get(first);
  if (meant) program.error(`error: unknown command '${first}'\n(Did you mean ${meant}?)`);
  const named = ALIASES.get(first) ?? first;
  if (named === "exec" && !rest.includes("--") && rest.some((word) => word.startsWith("-")))
    program.showHelpAfterError("If a flag is meant for the command, put -- before the command.");
  // Help and completion need every command.
  const needsAll = !COMMANDS.has(named) || named === "completion";
  for (const [name, load] of COMMANDS) if (name === named || needsAll) (await load()).define(program.command(name));
  for (const [alias, name] of ALIASES) program.commands.find((command) => command.name() === name)?.alias(alias);
  await program.parseAsync();
}

void main(process.argv.slice(2)).catch(report).then(exit);

import { constants } from "node:os";
import type { AttachOptions, TerminalSize } from "@lxdcdk/lxd";
import { type Command, InvalidArgumentError } from "commander";
import { addAssignment, addProjectOption, type GlobalOptions } from "../options.js";
import { renderJson } from "../render/text.js";
import { stderr, stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";
import { locateStack } from "../workflow/locate.js";

interface ExecOptions extends GlobalOptions {
  readonly project?: string;
  readonly env?: Record<string, string>;
  readonly cwd?: string;
  readonly user?: number;
  readonly group?: number;
  readonly tty: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  addProjectOption(command)
    .description("run a command in an instance, and exit with its code")
    .usage("[options] <path> -- <command...>")
    .argument("<path>", "the construct path of the instance, or of a construct that has just one")
    .argument("<command...>", "the program and its arguments, after --")
    .option("--env <key=value>", "a variable for the command (repeatable)", addAssignment)
    .option("--cwd <folder>", "the folder to run in (default: the user's home)")
    .option("--user <id>", "the id of the user to run as (default: 0)", numericId)
    .option("--group <id>", "the id of the group to run as (default: 0)", numericId)
    .option("-T, --no-tty", "use pipes, even at a terminal")
    .option("--json", "print the instance, the exit code and the output as JSON")
    .action((path: string, words: string[]) => exec(path, words, command.optsWithGlobals()));
}

function numericId(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a numeric id, such as 1000.");
  return Number(text);
}

const NOT_FOUND = 127;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
const sizeOfTerminal = (): TerminalSize => ({ width: process.stdout.columns, height: process.stdout.rows });

function exec(path: string, command: string[], options: ExecOptions): Promise<void> {
  const { env, cwd, user: uid, group: gid, json } = options;
  const isTerminal = options.tty && !json && process.stdin.isTTY && stdout.isTerminal;
  const collected = { stdout: [] as Uint8Array[], stderr: [] as Uint8Array[] };
  let isSilent = true;
  const attachment: AttachOptions = {
    ...{ command, cwd, uid, gid, stdin: process.stdin, terminal: isTerminal ? sizeOfTerminal() : undefined },
    environment: { ...(isTerminal && { TERM: process.env.TERM ?? "xterm" }), ...env },
    onOutput(bytes, stream) {
      isSilent = false;
      if (json) return collected[stream].push(bytes);
      const channel = { stdout, stderr }[stream];
      channel.write(bytes);
      return process[stream].writableNeedDrain && channel.flush();
    },
    onStart({ signal, resize }) {
      for (const name of SIGNALS) process.on(name, () => signal(constants.signals[name]));
      // Nothing reads the output any more, as after `| head`.
      process.stdout.once("error", () => signal(constants.signals.SIGPIPE));
      if (!isTerminal) return;
      process.stdin.setRawMode(true);
      process.stdout.on("resize", () => resize(sizeOfTerminal()));
    },
  };
  return withEngine(options, async (engine) => {
    const { stack } = await locateStack(engine, path.split("/")[0] ?? "", { ...options, needsApp: !options.remote });
    const outcome = await engine
      .exec(stack, path, attachment)
      .finally(() => isTerminal && process.stdin.setRawMode(false));
    const textOf = (stream: keyof typeof collected): string => Buffer.concat(collected[stream]).toString();
    if (json) stdout.write(renderJson({ ...outcome, stdout: textOf("stdout"), stderr: textOf("stderr") }));
    else if (isSilent && outcome.exitCode === NOT_FOUND) stderr.print([[`${command[0]}: command not found`]]);
    process.exitCode = outcome.exitCode;
  });
}

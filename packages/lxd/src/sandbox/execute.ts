import { execFile } from "node:child_process";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { SYSTEM_PATH } from "./host.js";

interface ExecuteOptions {
  /** Added to this process's environment. */
  readonly env?: Readonly<Record<string, string>>;
  /** What to call the command if it fails. */
  readonly title?: string;
}

/** Runs a program without a shell, and returns what it printed. */
export function execute(command: readonly [string, ...string[]], options: ExecuteOptions = {}): Promise<string> {
  const [program, ...args] = command;
  const env = { ...process.env, PATH: `${process.env.PATH}:${SYSTEM_PATH}`, ...options.env };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { env, maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const output = `${stderr}${stdout}`.trim();
      const message = `\`${options.title ?? command.join(" ")}\` failed (${error.code ?? error.signal}). ${output}`;
      reject(new LxdcdkError(message.trim(), { cause: error }));
    });
    // The clients read a definition from standard input until it closes.
    child.stdin?.end();
  });
}

import { once } from "node:events";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { type Client, type ExecResult, exec, type InstanceRef } from "../../client/index.js";
import type { Command } from "../../model/command.js";
import type { Job } from "../../provider/job.js";

// Running commands and checks in a guest, and putting their failures into words.

export const DEFAULT_COMMAND_TIMEOUT = 600;
const TAIL_LINES = 20;
const NOT_FOUND = 127;

interface RunOptions {
  readonly allowFailure?: boolean;
  readonly onStdout?: (chunk: string) => void;
}

/** Passes the output on line by line, and returns the exit code. It fails unless the command succeeds. */
export async function runCommand(
  job: Job,
  instance: InstanceRef,
  command: Command,
  { allowFailure, onStdout }: RunOptions = {},
): Promise<number> {
  const { timeout = DEFAULT_COMMAND_TIMEOUT, ...how } = command;
  // Whole lines, since a secret that was cut in two would not be recognised and hidden.
  const tail: string[] = [];
  const output = new PassThrough();
  const lines = createInterface({ input: output, crlfDelay: Infinity }).on("line", (line) => {
    if (tail.push(line) > TAIL_LINES) tail.shift();
    job.output(line);
  });
  const result = await exec(job.client, instance, {
    ...how,
    timeoutSeconds: timeout,
    onOutput(chunk, stream) {
      if (stream === "stdout") onStdout?.(chunk);
      if (output.writable) output.write(chunk);
    },
  }).finally(() => Promise.all([once(lines, "close"), output.end()]));
  if (result.exitCode === 0 || (allowFailure && !result.timedOut)) return result.exitCode;

  const ending = tail.length > 0 ? ` The end of its output:\n${tail.join("\n")}` : "";
  throw new LxdcdkError(`${describeFailure(result, command.command, timeout)}${ending}`);
}

function describeFailure(
  { exitCode, timedOut }: ExecResult,
  [program = ""]: readonly string[],
  timeout: number,
): string {
  if (timedOut) return `The command was killed after its timeout of ${timeout} s.`;
  if (exitCode !== NOT_FOUND) return `The command exited with ${exitCode}.`;
  const hint = /\s/.test(program) ? ' No shell splits the command: list its words, or say ["sh", "-c", script].' : "";
  return `The command exited with ${NOT_FOUND}, which means that a program was not found.${hint}`;
}

/** Runs a check once. If it does not pass, the result completes "The check …". */
export async function checkFailure(
  client: Client,
  instance: InstanceRef,
  check: Command,
  timeoutSeconds: number,
): Promise<string | undefined> {
  const { exitCode, output, timedOut } = await exec(client, instance, { ...check, timeoutSeconds });
  if (exitCode === 0) return undefined;
  return `${timedOut ? "does not end" : `exits with ${exitCode}`}.\n${lastLines(output, TAIL_LINES)}`.trimEnd();
}

const ON_FAILURE = { seconds: 30, lines: 50 };

/** If `work` fails, this runs `onFailure` in the instance, and adds what that prints to the error. */
export async function withOnFailure<Result>(
  { client }: Job,
  instance: InstanceRef,
  onFailure: readonly string[] | undefined,
  work: Promise<Result>,
): Promise<Result> {
  try {
    return await work;
  } catch (cause) {
    if (!onFailure || !LxdcdkError.is(cause)) throw cause;
    const report = await exec(client, instance, { command: onFailure, timeoutSeconds: ON_FAILURE.seconds }).then(
      ({ output, exitCode }) =>
        output.trim()
          ? `The output of onFailure:\n${lastLines(output, ON_FAILURE.lines)}`
          : `onFailure printed nothing, and exited with ${exitCode}.`,
      (error: Error) => `onFailure could not run. ${error.message}`,
    );
    throw new LxdcdkError(`${cause.message}\n${report}`, { cause });
  }
}

export function lastLines(output: string, count: number): string {
  return output.trimEnd().split("\n").slice(-count).join("\n");
}

import { once } from "node:events";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { asText, type Json, LxdcdkError, type Spec } from "@lxdcdk/core/manifest";
import { type ExecResult, exec } from "../../client/index.js";
import type { Job } from "../job.js";
import { instanceOf } from "./define.js";

const DEFAULT_TIMEOUT = 600;
const TAIL_LINES = 20;
const NOT_FOUND = 127;

interface Command {
  readonly command: readonly Json[];
  readonly config?: Readonly<Record<string, Json>>;
  readonly cwd?: string;
  readonly uid?: number;
  readonly gid?: number;
  readonly timeout?: number;
}

/** Passes the output on line by line, and fails unless the command succeeds. */
export async function runCommand(job: Job, spec: Spec): Promise<void> {
  const {
    command,
    config = {},
    cwd,
    uid,
    gid,
    timeout = DEFAULT_TIMEOUT,
  } = (await job.resolve(spec)) as Json & Command;
  const words = command.map(asText);
  const variables = Object.entries(config).map(([key, value]) => [key.slice("environment.".length), asText(value)]);

  // Whole lines, since a secret that was cut in two would not be recognised and hidden.
  const tail: string[] = [];
  const output = new PassThrough();
  const lines = createInterface({ input: output, crlfDelay: Infinity }).on("line", (line) => {
    if (tail.push(line) > TAIL_LINES) tail.shift();
    job.output(line);
  });
  job.progress("running");
  const result = await exec(job.client, instanceOf(job), {
    command: words,
    environment: Object.fromEntries(variables),
    cwd,
    uid,
    gid,
    timeoutSeconds: timeout,
    onOutput: (chunk) => output.writable && output.write(chunk),
  }).finally(() => Promise.all([once(lines, "close"), output.end()]));
  if (result.exitCode === 0) return;

  const ending = tail.length > 0 ? ` The end of its output:\n${tail.join("\n")}` : "";
  throw new LxdcdkError(`${describeFailure(result, words, timeout)}${ending}`);
}

function describeFailure({ exitCode, timedOut }: ExecResult, [program = ""]: string[], timeout: number): string {
  if (timedOut) return `The command was killed after its timeout of ${timeout} s.`;
  if (exitCode !== NOT_FOUND) return `The command exited with ${exitCode}.`;
  const hint = /\s/.test(program) ? ' No shell splits the command: list its words, or say ["sh", "-c", script].' : "";
  return `The command exited with ${NOT_FOUND}, which means that a program was not found.${hint}`;
}

import { StringDecoder } from "node:string_decoder";
import { type AttachOptions, attach } from "./attach.js";
import type { Client } from "./client.js";
import type { InstanceRef } from "./files.js";

export interface ExecOptions extends Pick<AttachOptions, "command" | "environment" | "cwd" | "uid" | "gid"> {
  /** @default no limit */
  readonly timeoutSeconds?: number;
  /** Gets standard output and standard error as they come. */
  readonly onOutput?: (chunk: string, stream: "stdout" | "stderr") => void;
}

export interface ExecResult {
  readonly exitCode: number;
  /** The end of standard output and standard error together. */
  readonly output: string;
  /** Whether the command was killed for taking too long. */
  readonly timedOut: boolean;
}

const TAIL_LENGTH = 64 * 1024;

/** Runs a command in an instance with nothing on its standard input, and reads its output as text. */
export async function exec(client: Client, instance: InstanceRef, options: ExecOptions): Promise<ExecResult> {
  let output = "";
  const record = (text: string, stream: "stdout" | "stderr"): void => {
    output = (output + text).slice(-TAIL_LENGTH);
    if (text) options.onOutput?.(text, stream);
  };
  // A message can end in the middle of a character.
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  const onOutput: AttachOptions["onOutput"] = (bytes, stream) => record(decoders[stream].write(bytes), stream);
  const result = await attach(client, instance, { ...options, onOutput }, options.timeoutSeconds);
  for (const stream of ["stdout", "stderr"] as const) record(decoders[stream].end(), stream);
  return { ...result, output };
}

import { OUTPUT_LIMITS } from "@lxdcdk/core/manifest";
import { type Client, exec, hasCode, type InstanceRef, ServerError } from "../../client/index.js";
import type { Command } from "../../model/command.js";
import type { Query } from "../../model/live.js";
import { lastLines } from "../instance/exec.js";

// Running the `read` of a guest resource.

export interface State {
  /** Its standard output, trimmed. */
  readonly text: string;
  readonly exitCode: number;
  /** The end of its standard error. */
  readonly complaint: string;
}

const SECONDS_IN_PLAN = 30;
const COMPLAINT = { lines: 5, length: 2000 };

/** Line endings and white space at the end do not count, since they depend on who saved or printed the text. */
export function trimmed(text: string): string {
  return text.replaceAll("\r\n", "\n").trimEnd();
}

export function agrees({ text, exitCode }: State, value: string): boolean {
  return exitCode === 0 && text === trimmed(value);
}

/** Completes "Its read …". */
export function describeState({ text, exitCode, complaint }: State): string {
  if (exitCode !== 0) return `exits with ${exitCode}${complaint ? `:\n${complaint}` : "."}`;
  return text ? `prints:\n${lastLines(text, 20)}` : "prints nothing.";
}

/** A text in place of a state says why there is none, and starts with "its read". */
export async function readState(
  client: Client,
  instance: InstanceRef,
  command: Command,
  defaultSeconds: number,
): Promise<State | string> {
  const { timeout = defaultSeconds } = command;
  const streams = { stdout: "", stderr: "" };
  const { exitCode, timedOut } = await exec(client, instance, {
    ...command,
    timeoutSeconds: timeout,
    onOutput(chunk, stream) {
      if (streams[stream].length <= 2 * OUTPUT_LIMITS.state) streams[stream] += chunk;
    },
  });
  if (timedOut) return `its read does not end within ${timeout} s`;
  const text = trimmed(streams.stdout);
  if (Buffer.byteLength(text) > OUTPUT_LIMITS.state)
    return `its read prints more than ${OUTPUT_LIMITS.state / 1024} KiB`;
  // Whole lines, since a secret that was cut in two would not be recognised and hidden.
  const complaint = lastLines(streams.stderr, COMPLAINT.lines);
  return { text, exitCode, complaint: complaint.length > COMPLAINT.length ? "" : complaint };
}

export function stateQuery(instance: InstanceRef, path: string, command: Command): Query<State | string> {
  return {
    id: JSON.stringify(["state", path]),
    run: (client) =>
      readState(client, instance, command, SECONDS_IN_PLAN).catch((error: unknown) => {
        if (!(error instanceof ServerError)) throw error;
        return hasCode(error, "forbidden")
          ? "this client may not run commands"
          : `its read cannot run (${error.reason})`;
      }),
  };
}

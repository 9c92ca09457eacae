import { once } from "node:events";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { WebSocket } from "undici";
import { apiPath } from "./api.js";
import type { Client } from "./client.js";
import { ConnectionError } from "./errors.js";
import type { InstanceRef } from "./files.js";
import { type Operation, outcome } from "./operation.js";

export interface ExecOptions {
  /** The program and its arguments. No shell reads them. */
  readonly command: readonly string[];
  readonly environment?: Readonly<Record<string, string>>;
  /** @default the user's home */
  readonly cwd?: string;
  /** @default 0 */
  readonly uid?: number;
  /** @default 0 */
  readonly gid?: number;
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
const SIGKILL = 9;
const GRACE_MS = 2000;
const LINGER_MS = 4000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Runs a command in an instance, with nothing on its standard input. */
export async function exec(client: Client, instance: InstanceRef, options: ExecOptions): Promise<ExecResult> {
  const { project, name } = instance;
  const { operation, sockets, attach } = await startExec(client, instance, options);
  let output = "";
  const record =
    (stream: "stdout" | "stderr") =>
    (text: string): void => {
      output = (output + text).slice(-TAIL_LENGTH);
      if (text) options.onOutput?.(text, stream);
    };
  const done = new AbortController();
  const pause = (ms: number): Promise<undefined> =>
    sleep(Math.min(ms, LONGEST_TIMER_MS), undefined, { signal: done.signal });

  const ended = client.waitFor(operation, { project, signal: done.signal });
  try {
    // The command starts once its three streams are attached, so standard input is attached last. Otherwise a quick
    // command could end before the server's first ping is answered, and the late answer would break the socket.
    const [control, stdout, stderr] = [attach("control"), attach("1"), attach("2")];
    const drained = Promise.all([drain(stdout, record("stdout")), drain(stderr, record("stderr"))]);
    await Promise.race([Promise.all(sockets.map((socket) => opened(socket, name))), ended.then(outcome)]);
    await client.guard();
    const stdin = attach("0");
    // An empty text message is the end of a stream.
    stdin.addEventListener("open", () => stdin.send(""));

    // The server closes the control socket when the command exits.
    const overdue = once(control, "close")
      .then(() => pause(LINGER_MS))
      .then(() => assertEnded(client, instance, operation));
    const result = await Promise.race([ended, overdue, pause((options.timeoutSeconds ?? Infinity) * 1000)]);
    if (result) {
      const exitCode = exitCodeOf(result);
      await Promise.race([drained, pause(GRACE_MS)]);
      return { exitCode, output, timedOut: false };
    }
    control.send(JSON.stringify({ command: "signal", signal: SIGKILL }));
    // A child of the command can keep the streams open, and the operation with them.
    await Promise.race([Promise.all([ended, drained]), pause(GRACE_MS)]);
    return { exitCode: 128 + SIGKILL, output, timedOut: true };
  } finally {
    done.abort();
    for (const socket of sockets) socket.close();
  }
}

/** Asks the server for a command, which starts once `attach` has opened its streams. The caller closes `sockets`. */
export async function startExec(
  client: Client,
  { project, name }: InstanceRef,
  { command, environment, cwd, uid, gid }: ExecOptions,
  terminal?: { readonly width: number; readonly height: number },
): Promise<{ operation: Operation; sockets: WebSocket[]; attach(fd: string): WebSocket }> {
  const openWebSocket = await client.transport.webSockets();
  const operation = await client.start(apiPath(["instances", name, "exec"], { project }), {
    ...{ command, environment, cwd, user: uid, group: gid },
    ...{ interactive: terminal !== undefined, ...terminal, "wait-for-websocket": true },
  });
  const secrets = (operation.metadata?.fds ?? {}) as Record<string, string>;
  const sockets: WebSocket[] = [];
  const attach = (fd: string): WebSocket => {
    const socket = openWebSocket(apiPath(["operations", operation.id, "websocket"], { secret: secrets[fd], project }));
    sockets.push(socket);
    return socket;
  };
  return { operation, sockets, attach };
}

/** The server reports exit codes 126 and 127 as a failed operation, but they are returned like any other. */
export function exitCodeOf(operation: Operation): number {
  const code = operation.metadata?.return;
  return typeof code === "number" && code >= 0 ? code : Number(outcome(operation)?.return ?? -1);
}

/** LXD 5.0 keeps the exit code back for as long as any process holds the command's output open. */
async function assertEnded(client: Client, { project, name }: InstanceRef, { id }: Operation): Promise<Operation> {
  const operation = await client.get<Operation>(apiPath(["operations", id], { project }));
  if (operation.status_code >= 200) return operation;
  throw new LxdcdkError({
    message: `The command in ${name} has ended, but a process that it left behind still holds its output open.`,
    mend: "Redirect that process's output, as in `server >/dev/null 2>&1 &`.",
  });
}

export function opened(socket: WebSocket, instance: string): Promise<unknown> {
  return new Promise((resolve, reject) => {
    socket.addEventListener("open", resolve);
    socket.addEventListener("close", () => {
      const message = `No WebSocket could be opened to run a command in ${instance}.`;
      reject(new ConnectionError({ message, mend: "If there is a proxy before the server, let it pass them." }));
    });
  });
}

/** Passes a stream's bytes on until it ends. */
export function receive(socket: WebSocket, onBytes: (bytes: Buffer) => void): Promise<unknown> {
  socket.binaryType = "arraybuffer";
  return new Promise((resolve) => {
    socket.addEventListener("close", resolve);
    socket.addEventListener("message", ({ data }) => {
      if (typeof data === "string") resolve(undefined);
      else onBytes(Buffer.from(data));
    });
  });
}

async function drain(socket: WebSocket, onText: (text: string) => void): Promise<void> {
  // A message can end in the middle of a character.
  const decoder = new StringDecoder();
  await receive(socket, (bytes) => onText(decoder.write(bytes)));
  onText(decoder.end());
}

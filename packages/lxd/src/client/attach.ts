import { once } from "node:events";
import type { Socket } from "node:net";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { WebSocket } from "undici";
import { apiPath } from "./api.js";
import type { Client } from "./client.js";
import { ConnectionError } from "./errors.js";
import type { InstanceRef } from "./files.js";
import { type Operation, outcome } from "./operation.js";

export interface TerminalSize {
  readonly width: number;
  readonly height: number;
}

/** A command in an instance, and what it is connected to. */
export interface AttachOptions {
  /** The program and its arguments. No shell reads them. */
  readonly command: readonly string[];
  readonly environment?: Readonly<Record<string, string>>;
  /** @default the user's home */
  readonly cwd?: string;
  /** @default 0 */
  readonly uid?: number;
  /** @default 0 */
  readonly gid?: number;
  /** Its standard input. @default it is empty */
  readonly stdin?: AsyncIterable<Uint8Array>;
  /** Gives it a terminal of this size, on which all its output counts as `stdout`. @default it has pipes */
  readonly terminal?: TerminalSize;
  /** If this returns a promise, the stream is paused until that settles. @default the output is dropped */
  onOutput?(bytes: Uint8Array, stream: "stdout" | "stderr"): unknown;
  /** Called once the command can be controlled. */
  onStart?(control: { signal(number: number): void; resize(size: TerminalSize): void }): void;
}

const SIGKILL = 9;
const MOST_BUFFERED = 4 * 1024 * 1024;
/** For how long a stream may be silent after the command has ended, before it is given up. */
const GRACE_MS = 2000;
/** For how long the server may keep the exit code back after the command has ended. */
const LINGER_MS = 4000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Runs a command with its streams connected. A command that takes longer than `timeoutSeconds` is killed. */
export async function attach(
  client: Client,
  instance: InstanceRef,
  options: AttachOptions,
  timeoutSeconds = Infinity,
): Promise<{ exitCode: number; timedOut: boolean }> {
  const { project, name } = instance;
  const { command, environment, cwd, uid, gid, terminal, stdin, onOutput, onStart } = options;
  const openWebSocket = await client.transport.webSockets();
  const operation = await client.start(apiPath(["instances", name, "exec"], { project }), {
    ...{ command, environment, cwd, user: uid, group: gid },
    ...{ interactive: terminal !== undefined, ...terminal, "wait-for-websocket": true },
  });
  const secrets = (operation.metadata?.fds ?? {}) as Record<string, string>;
  const streams: Stream[] = [];
  const open = (fd: string): Stream => {
    const path = apiPath(["operations", operation.id, "websocket"], { secret: secrets[fd], project });
    const stream = new Stream((onConnect) => openWebSocket(path, onConnect));
    streams.push(stream);
    return stream;
  };
  const receive = (from: Stream, as: "stdout" | "stderr"): Promise<void> => from.receive((it) => onOutput?.(it, as));
  const done = new AbortController();
  const pause = (ms: number): Promise<undefined> =>
    sleep(Math.min(ms, LONGEST_TIMER_MS), undefined, { signal: done.signal });
  /** Waits until a whole period has passed in which no stream was paused, and `count` stayed the same. */
  const quietFor = async (ms: number, count: (stream: Stream) => number): Promise<void> => {
    const state = (): string => streams.map(count).join();
    for (let seen = ""; seen !== state() || streams.some(({ isPaused }) => isPaused); ) {
      seen = state();
      await pause(ms);
    }
  };

  const ended = client.waitFor(operation, { project, signal: done.signal });
  try {
    // The command starts once all its streams are attached, so standard input is attached last. Otherwise a quick
    // command could end before the server's first ping is answered, and the late answer would break the socket.
    const { socket: control } = open("control");
    const outputs = terminal ? [] : [receive(open("1"), "stdout"), receive(open("2"), "stderr")];
    await Promise.race([Promise.all(streams.map(({ socket }) => opened(socket, name))), ended.then(outcome)]);
    await client.guard();
    const input = open("0");
    // The server reports the end of a command with a terminal only once the client has closed that socket.
    if (terminal) outputs.push(receive(input, "stdout").then(() => input.socket.close()));
    input.socket.addEventListener("open", () => void input.send(stdin).catch(() => input.socket.close()));
    const signal = (signal: number): void => control.send(JSON.stringify({ command: "signal", signal }));
    const resize = ({ width, height }: TerminalSize): void =>
      control.send(JSON.stringify({ command: "window-resize", args: { width: `${width}`, height: `${height}` } }));
    onStart?.({ signal, resize });

    // The server closes the control socket when the command exits.
    const overdue = once(control, "close")
      .then(() => quietFor(LINGER_MS, ({ pauses }) => pauses))
      .then(() => assertEnded(client, instance, operation));
    const result = await Promise.race([ended, overdue, pause(timeoutSeconds * 1000)]);
    if (result) {
      const exitCode = exitCodeOf(result);
      await Promise.race([Promise.all(outputs), quietFor(GRACE_MS, ({ messages }) => messages)]);
      return { exitCode, timedOut: false };
    }
    signal(SIGKILL);
    // A child of the command can keep the streams open, and the operation with them.
    await Promise.race([Promise.all([ended, ...outputs]), pause(GRACE_MS)]);
    return { exitCode: 128 + SIGKILL, timedOut: true };
  } finally {
    done.abort();
    for (const { socket } of streams) socket.close();
  }
}

/** One of a command's WebSockets. */
class Stream {
  readonly socket: WebSocket;
  messages = 0;
  pauses = 0;
  isPaused = false;
  #connection?: Socket;

  constructor(open: (onConnect: (connection: Socket) => void) => WebSocket) {
    this.socket = open((connection) => {
      this.#connection = connection;
    });
    this.socket.binaryType = "arraybuffer";
  }

  /** Passes the stream's bytes on until it ends. */
  receive(onBytes: (bytes: Buffer) => unknown): Promise<void> {
    return new Promise((resolve) => {
      this.socket.addEventListener("close", () => resolve());
      this.socket.addEventListener("message", ({ data }) => {
        this.messages++;
        if (typeof data === "string") return resolve();
        const taken = onBytes(Buffer.from(data));
        if (taken instanceof Promise && !this.isPaused) void this.#pauseUntil(taken.catch(() => {}));
      });
    });
  }

  /** A WebSocket cannot be paused, so its connection is. undici resumes that after each chunk, hence the wait. */
  async #pauseUntil(taken: Promise<unknown>): Promise<void> {
    this.isPaused = true;
    this.pauses++;
    await setImmediate();
    this.#connection?.pause();
    await taken;
    this.isPaused = false;
    this.#connection?.resume();
  }

  async send(chunks: AttachOptions["stdin"]): Promise<void> {
    const { socket } = this;
    for await (const chunk of chunks ?? []) {
      // A WebSocket has no event for a buffer that has emptied.
      while (socket.bufferedAmount > MOST_BUFFERED && socket.readyState === socket.OPEN) await sleep(5);
      if (socket.readyState !== socket.OPEN) return;
      socket.send(chunk);
    }
    // An empty text message is the end of a stream.
    socket.send("");
  }
}

/** The server reports exit codes 126 and 127 as a failed operation, but they are returned like any other. */
function exitCodeOf(operation: Operation): number {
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

function opened(socket: WebSocket, instance: string): Promise<unknown> {
  return new Promise((resolve, reject) => {
    socket.addEventListener("open", resolve);
    socket.addEventListener("close", () => {
      const message = `No WebSocket could be opened to run a command in ${instance}.`;
      reject(new ConnectionError({ message, mend: "If there is a proxy before the server, let it pass them." }));
    });
  });
}

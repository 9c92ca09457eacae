import { setTimeout as sleep } from "node:timers/promises";
import type { WebSocket } from "undici";
import type { Client } from "./client.js";
import { type ExecOptions, exitCodeOf, opened, receive, startExec } from "./exec.js";
import type { InstanceRef } from "./files.js";
import { outcome } from "./operation.js";

export interface TerminalSize {
  readonly width: number;
  readonly height: number;
}

/** A command in an instance, and what it is connected to. */
export interface AttachOptions extends Omit<ExecOptions, "timeoutSeconds" | "onOutput"> {
  /** Its standard input. @default it is empty */
  readonly stdin?: AsyncIterable<Uint8Array>;
  /** Gives it a terminal of this size, on which all its output counts as `stdout`. @default it has pipes */
  readonly terminal?: TerminalSize;
  /** @default the output is dropped */
  onOutput?(bytes: Uint8Array, stream: "stdout" | "stderr"): void;
  /** Called once the command can be controlled. */
  onStart?(control: { signal(number: number): void; resize(size: TerminalSize): void }): void;
}

const MOST_BUFFERED = 4 * 1024 * 1024;
/** For how long output may still arrive after the command has ended. A process that it left behind may never stop. */
const QUIET_MS = 2000;

/** Runs a command with its streams connected, for as long as it takes, and returns its exit code. */
export async function attach(client: Client, instance: InstanceRef, options: AttachOptions): Promise<number> {
  const { terminal, stdin, onOutput, onStart } = options;
  const { operation, sockets, attach } = await startExec(
    client,
    instance,
    { ...options, onOutput: undefined },
    terminal,
  );
  const done = new AbortController();
  const ended = client.waitFor(operation, { project: instance.project, signal: done.signal });
  let received = 0;
  const pass = (socket: WebSocket, stream: "stdout" | "stderr"): Promise<unknown> =>
    receive(socket, (bytes) => {
      received++;
      onOutput?.(bytes, stream);
    });
  try {
    const control = attach("control");
    const outputs = terminal ? [] : [pass(attach("1"), "stdout"), pass(attach("2"), "stderr")];
    await Promise.race([Promise.all(sockets.map((socket) => opened(socket, instance.name))), ended.then(outcome)]);
    const input = attach("0");
    if (terminal) outputs.push(pass(input, "stdout"));
    input.addEventListener("open", () => void send(stdin, input).catch(() => input.close()));
    onStart?.({
      signal: (signal) => control.send(JSON.stringify({ command: "signal", signal })),
      resize: ({ width, height }) =>
        control.send(JSON.stringify({ command: "window-resize", args: { width: `${width}`, height: `${height}` } })),
    });

    const exitCode = exitCodeOf(await ended);
    const drained = Promise.all(outputs);
    for (let seen = -1; seen < received; ) {
      seen = received;
      if (await Promise.race([drained, sleep(QUIET_MS, undefined, { signal: done.signal })])) break;
    }
    return exitCode;
  } finally {
    done.abort();
    for (const socket of sockets) socket.close();
  }
}

async function send(stdin: AttachOptions["stdin"], socket: WebSocket): Promise<void> {
  for await (const chunk of stdin ?? []) {
    // A WebSocket has no event for a buffer that has emptied.
    while (socket.bufferedAmount > MOST_BUFFERED && socket.readyState === socket.OPEN) await sleep(5);
    if (socket.readyState !== socket.OPEN) return;
    socket.send(chunk);
  }
  // An empty text message is the end of a stream.
  socket.send("");
}

import { setMaxListeners } from "node:events";
import { Agent, type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { WebSocket } from "undici";
import { ServerClock } from "./clock.js";
import { ConnectionError, errorCode, ServerError, UNKNOWN_RESULT } from "./errors.js";
import { retry } from "./waiting.js";

/** How to reach one server. */
export interface Route {
  /** The socket's path or the `https://` address, as messages show it. */
  readonly address: string;
  /** Opens a connection, which the signal destroys. */
  connect(signal: AbortSignal): Promise<Socket>;
  readonly headers?: Readonly<Record<string, string>>;
  /** For how many seconds the server may be silent. */
  readonly timeouts: { readonly read: number; readonly write: number };
}

export interface Request {
  readonly method: "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array | Readable;
  /** For how many seconds the server is asked to hold the reply back. */
  readonly holdSeconds?: number;
  readonly signal?: AbortSignal;
}

export interface Response {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Must be read to its end, or left with `break`. Fails with a `ConnectionError` if it is cut or stalls. */
  readonly body: AsyncIterable<Buffer>;
}

const DAY = 86_400;
const LONGEST_HEADERS = 64 * 1024;

export function timeoutsFrom({ LXDCDK_TIMEOUT: text }: NodeJS.ProcessEnv): Route["timeouts"] {
  // A write gets longer, because a server makes pools and updates profiles before it answers.
  if (!text) return { read: 30, write: 300 };
  const seconds = Number(text);
  if (seconds > 0 && seconds <= DAY) return { read: seconds, write: seconds };
  throw new LxdcdkError({
    message: `LXDCDK_TIMEOUT is "${text}".`,
    mend: `Set it to a number of seconds above 0 and up to ${DAY}.`,
  });
}

/** HTTP to one server. Every failure to get a reply becomes a `ConnectionError`. */
export class Transport {
  // Connections are not limited: each running operation holds one, and a wait that queued could miss its result.
  private readonly agent = new Agent({ keepAlive: true, timeout: 15_000 });
  // The route sets up TLS. An empty `servername` keeps the agent from working one out for each request.
  private readonly connection = { agent: this.agent, servername: "" };
  private readonly closing = new AbortController();
  private readonly headers: Readonly<Record<string, string>>;
  private hasAnswered = false;
  readonly clock = new ServerClock();

  constructor(readonly route: Route) {
    this.headers = { host: "localhost", "user-agent": "lxdcdk", ...route.headers };
    setMaxListeners(0, this.closing.signal);
    Object.assign(this.agent, { createConnection: this.connector });
  }

  async send(outgoing: Request): Promise<Response> {
    const { method, path, body, signal, holdSeconds = 0 } = outgoing;
    const length = body === undefined || body instanceof Readable ? {} : { "content-length": Buffer.byteLength(body) };
    const headers = { ...this.headers, ...length, ...outgoing.headers };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      let received: IncomingMessage | undefined;
      const sent = request({ ...this.connection, method, path, headers, signal }).on("error", reject);
      const seconds = this.timeoutOf(outgoing);
      const giveUp = () => (received ?? sent).destroy(this.unusable(outgoing, `did not answer within ${seconds} s`));
      sent.on("socket", (socket) => sent.on("close", onSilence(socket, seconds + holdSeconds, giveUp)));
      sent.on("response", (incoming) => {
        received = incoming;
        // Callers do not read the empty body of a HEAD, and the connection is reused only once it is read.
        resolve(method === "HEAD" ? incoming.resume() : incoming);
      });
      if (!(body instanceof Readable)) return void sent.end(body);
      // `pipeline` would give the connection's errors to the source, and the two must be told apart below.
      body.on("error", (error) => sent.destroy(error)).pipe(sent);
      sent.on("close", () => body.destroy());
    }).catch((error: unknown) => {
      throw (body instanceof Readable && body.errored) || this.explain(error, outgoing);
    });
    this.hasAnswered = true;
    this.clock.adjust(response.headers.date);
    return { status: response.statusCode ?? 0, headers: response.headers, body: this.bodyOf(response, outgoing) };
  }

  /** Repeats a read that got no usable reply, for long enough to outlast a quick restart of the daemon. */
  retry<T>(read: () => Promise<T>): Promise<T> {
    const maxRetryTime = 2 * this.route.timeouts.read * 1000;
    return retry({ when: (error) => this.isTransient(error), retries: 4, minTimeout: 240, maxRetryTime }, read);
  }

  /** Returns a function that opens a WebSocket. undici is slow to load, so it is loaded only here. */
  async webSockets(): Promise<(path: string, onConnect: (connection: Socket) => void) => WebSocket> {
    const { Client, WebSocket } = await import("undici");
    const { host, ...headers } = this.headers;
    return (path, onConnect) => {
      const connect: Transport["connector"] = (options, done) =>
        this.connector(options, (...result) => {
          if (result[1]) onConnect(result[1]);
          done(...result);
        });
      return new WebSocket(`ws://${host}${path}`, { dispatcher: new Client(`http://${host}`, { connect }), headers });
    };
  }

  /**
   * Opens a connection that the caller closes, and switches it to a protocol in which the client speaks first.
   * node:http cannot do this, because LXD 5.0 agrees to the upgrade without a `Connection` header.
   */
  async upgrade(path: string, protocol: string): Promise<Socket> {
    const headers = Object.entries({ ...this.headers, connection: "Upgrade", upgrade: protocol });
    let socket: Socket | undefined;
    try {
      socket = await this.connect();
      socket.setTimeout(this.route.timeouts.write * 1000, () => socket?.destroy(new Error("it fell silent")));
      socket.write(`GET ${path} HTTP/1.1\r\n${headers.map(([name, value]) => `${name}: ${value}\r\n`).join("")}\r\n`);
      let reply = "";
      for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
        reply += chunk;
        if (reply.includes("\r\n\r\n") || reply.length > LONGEST_HEADERS) break;
      }
      const status = /^\S+ (\d+).*\r\n\r\n/s.exec(reply)?.[1];
      if (status !== "101") throw new Error(status ? `status ${status}` : "the reply is incomplete");
      return socket.on("error", () => socket?.destroy());
    } catch (error) {
      socket?.destroy();
      if (LxdcdkError.is(error)) throw error;
      throw this.unusable({ method: "GET", path }, `did not open ${protocol}: ${(error as Error).message}`, error);
    }
  }

  /** An error that says what went wrong with the reply to a request. */
  unusable(outgoing: Request, what: string, cause?: unknown): ConnectionError {
    // The query is left out, because it can hold an operation's secret.
    const message = `The server at ${this.route.address} ${what} (${outgoing.method} ${outgoing.path.split("?")[0]}).`;
    return new ConnectionError({ message, mend: isRead(outgoing) ? undefined : UNKNOWN_RESULT }, { cause });
  }

  close(): void {
    this.closing.abort();
  }

  private async connect(): Promise<Socket> {
    this.closing.signal.throwIfAborted();
    return this.route.connect(this.closing.signal);
  }

  /** `connect` with a callback, as the pools of node:http and undici call it. */
  private readonly connector = (_options: unknown, done: (...result: [null, Socket] | [Error, null]) => void): void => {
    this.connect().then(
      (socket) => done(null, socket),
      (error) => done(error, null),
    );
  };

  private timeoutOf(outgoing: Request): number {
    return this.route.timeouts[isRead(outgoing) ? "read" : "write"];
  }

  private isTransient(error: unknown): boolean {
    if (!(error instanceof ConnectionError)) return error instanceof ServerError && error.status === 503;
    // A server that has never answered is not restarting.
    return !this.closing.signal.aborted && (this.hasAnswered || !isUnreachable(error.cause));
  }

  private async *bodyOf(response: IncomingMessage, outgoing: Request): AsyncGenerator<Buffer> {
    try {
      yield* response;
    } catch (error) {
      throw this.explain(error, outgoing);
    }
  }

  private explain(error: unknown, outgoing: Request): unknown {
    if (LxdcdkError.is(error) || !(error instanceof Error)) return error;
    const code = errorCode(error);
    if (isUnreachable(error)) return new ConnectionError(unreachable(this.route.address, code), { cause: error });
    if (code?.startsWith("HPE_")) return this.unusable(outgoing, "sent a malformed reply", error);
    return this.unusable(outgoing, `gave no complete reply: ${error.message.trim()}`, error);
  }
}

/**
 * Calls `act` once a socket has carried nothing for this long, and returns a function that cancels this. It counts
 * ticks because `socket.setTimeout` would also fire when the user's app has blocked the event loop.
 */
export function onSilence(socket: Socket, seconds: number, act: () => void): () => void {
  const ticks = 20;
  let [carried, silentTicks] = [0, 0];
  const check = (): void => {
    const total = socket.bytesRead + socket.bytesWritten;
    silentTicks = total === carried && !socket.isPaused() ? silentTicks + 1 : 0;
    carried = total;
    if (silentTicks === ticks) act();
  };
  const timer = setInterval(check, (seconds * 1000) / ticks).unref();
  return () => clearInterval(timer);
}

function isRead({ method }: Request): boolean {
  return method === "GET" || method === "HEAD";
}

/** Whether the connection was never made, so that nothing was sent. */
function isUnreachable(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.every(isUnreachable);
  return error instanceof Error && "syscall" in error && ["connect", "getaddrinfo"].includes(String(error.syscall));
}

function unreachable(address: string, code: string | undefined): { message: string; mend: string } {
  if (code === "EACCES") {
    return {
      message: `You have no permission to use ${address}.`,
      mend: "Join the group that owns it (lxd, incus-admin, or incus for a project of your own) and log in again, or run as root.",
    };
  }
  return {
    message: `No LXD or Incus server answers at ${address} (${code === "ETIMEDOUT" ? "timed out" : code}).`,
    mend: "Check that it is running, and that this is where it listens.",
  };
}

import { PassThrough, Readable } from "node:stream";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { buildConnector, WebSocket } from "undici";
import request from "undici/lib/api/api-request.js";
import Pool from "undici/lib/dispatcher/pool.js";
import { ConnectionError, errorCode, ServerError, UNKNOWN_RESULT } from "./errors.js";
import type { Timeouts } from "./timeouts.js";
import { retry } from "./waiting.js";

/** The way to one server. */
export interface Route {
  /** What messages call it: the socket's path or the address. */
  readonly place: string;
  readonly origin: string;
  readonly connect: buildConnector.connector | { socketPath: string };
  readonly headers?: Readonly<Record<string, string>>;
  readonly timeouts: Timeouts;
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
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  /** Must be read to its end, or left with `break`. Fails with a `ConnectionError` if it is cut or stalls. */
  readonly body: AsyncIterable<Buffer>;
}

/** HTTP to one server. Every failure to get a reply becomes a `ConnectionError`. */
export class Transport {
  private readonly pool: InstanceType<typeof Pool>;
  private hasAnswered = false;

  constructor(readonly route: Route) {
    // No limit on connections: each running operation holds one, and a wait that queued could miss its result.
    this.pool = new Pool(route.origin, {
      connect: route.connect,
      keepAliveTimeout: 15_000,
    });
  }

  async send(outgoing: Request): Promise<Response> {
    const timeout = Math.ceil((this.patience(outgoing) + (outgoing.holdSeconds ?? 0)) * 1000);
    // undici hands its own errors to the stream it sends, so it gets a copy and the source's errors stay apart.
    const source = outgoing.body instanceof Readable ? outgoing.body : undefined;
    const copy: Readable | undefined = source?.on("error", (error) => copy?.destroy(error)).pipe(new PassThrough());
    copy?.on("close", () => source?.destroy());
    try {
      const { statusCode, headers, body } = await request.call(this.pool, {
        method: outgoing.method,
        path: outgoing.path,
        headers: { "user-agent": "lxdcdk", ...this.route.headers, ...outgoing.headers },
        body: copy ?? outgoing.body,
        signal: outgoing.signal,
        headersTimeout: timeout,
        bodyTimeout: timeout,
      });
      this.hasAnswered = true;
      return { status: statusCode, headers, body: this.guard(body, outgoing) };
    } catch (error) {
      throw source?.errored ?? this.explain(error, outgoing);
    }
  }

  /** Repeats a read that got no usable reply, for long enough to outlast a quick restart of the daemon. */
  retry<T>(read: () => Promise<T>): Promise<T> {
    const maxRetryTime = 2 * this.route.timeouts.read * 1000;
    return retry({ when: (error) => this.mayPass(error), retries: 4, minTimeout: 240, maxRetryTime }, read);
  }

  async webSockets(): Promise<(path: string) => WebSocket> {
    const { WebSocket } = await import("undici");
    // The pool knows the real address.
    return (path) =>
      new WebSocket(`ws://localhost${path}`, { dispatcher: this.pool, headers: { ...this.route.headers } });
  }

  /** An error that says what went wrong with the reply to a request. */
  unusable(outgoing: Request, what: string, cause?: unknown): ConnectionError {
    // The query can hold an operation's secret.
    const asked = `${outgoing.method} ${outgoing.path.split("?")[0]}`;
    const message = `The server at ${this.route.place} ${what} (${asked}).`;
    const mend = isRead(outgoing) ? undefined : UNKNOWN_RESULT;
    return new ConnectionError({ message, mend }, { cause });
  }

  close(): Promise<void> {
    return this.pool.destroy();
  }

  private patience(outgoing: Request): number {
    return isRead(outgoing) ? this.route.timeouts.read : this.route.timeouts.write;
  }

  private mayPass(error: unknown): boolean {
    if (error instanceof ServerError) return error.status === 503;
    if (!(error instanceof ConnectionError) || this.pool.destroyed) return false;
    // A server that was never there is not restarting.
    return this.hasAnswered || !isUnreachable(error.cause);
  }

  private async *guard(body: Readable, outgoing: Request): AsyncGenerator<Buffer> {
    try {
      yield* body;
    } catch (error) {
      throw this.explain(error, outgoing);
    }
  }

  private explain(error: unknown, outgoing: Request): unknown {
    if (LxdcdkError.is(error) || !(error instanceof Error)) return error;
    const code = errorCode(error);
    if (isUnreachable(error)) return new ConnectionError(unreachable(this.route.place, code), { cause: error });
    if (code === "UND_ERR_HEADERS_TIMEOUT" || code === "UND_ERR_BODY_TIMEOUT") {
      return this.unusable(outgoing, `did not answer within ${this.patience(outgoing)} s`, error);
    }
    if (error.name === "HTTPParserError") return this.unusable(outgoing, "sent a malformed reply", error);
    return this.unusable(outgoing, `gave no complete reply: ${error.message.trim()}`, error);
  }
}

function isRead({ method }: Request): boolean {
  return method === "GET" || method === "HEAD";
}

/** Whether the connection was never made, so that nothing was sent. */
function isUnreachable(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.every(isUnreachable);
  if (errorCode(error) === "UND_ERR_CONNECT_TIMEOUT") return true;
  return error instanceof Error && "syscall" in error && ["connect", "getaddrinfo"].includes(String(error.syscall));
}

function unreachable(place: string, code: string | undefined): { message: string; mend: string } {
  if (code === "EACCES") {
    return {
      message: `You have no permission to use ${place}.`,
      mend: "Join the group that owns it (lxd or incus-admin) and log in again, or run as root.",
    };
  }
  return {
    message: `No LXD or Incus server answers at ${place} (${code === "UND_ERR_CONNECT_TIMEOUT" ? "timed out" : code}).`,
    mend: "Check that it is running, and that this is where it listens.",
  };
}

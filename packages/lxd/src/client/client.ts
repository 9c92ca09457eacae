import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import type { WebSocket } from "undici";
import { hasCode, ServerError, unlessMissing } from "./errors.js";
import {
  type Operation,
  operationIn,
  outcome,
  type Progress,
  type WaitOptions,
  waitForOperation,
} from "./operation.js";
import { projectOf } from "./path.js";
import { accepted, exchange, readAll, readReply, refusal } from "./reply.js";
import type { ServerInfo } from "./server.js";
import type { Request, Response, Transport } from "./transport.js";
import { upgrade } from "./upgrade.js";

import { Locks, type RetryPolicy, retry } from "./waiting.js";

/** Other work on the server made the request fail, and it has changed nothing. */
export const DISTURBED: RetryPolicy = {
  when: (error) => hasCode(error, "other-resource-deleted", "busy"),
  ...{ retries: 7, minTimeout: 10, maxTimeout: 150 },
};

export interface WriteOptions {
  /** Refuse the write, with status 412, unless the resource still has this ETag. */
  readonly etag?: string;
  readonly onProgress?: (progress: Progress) => void;
}

export interface UploadOptions {
  readonly headers?: Readonly<Record<string, string>>;
  readonly onProgress?: (progress: Progress) => void;
}

/** Tells whether what a reply holds is what was asked for. A reply that fails it is malformed. */
export type Shape = (value: unknown) => boolean;

/** One LXD or Incus server. Reads are retried; a write whose reply was lost never is. Paths come from `apiPath`. */
export class Client {
  /** For requests that the server would let spoil each other. */
  readonly locks = new Locks();

  constructor(
    private readonly transport: Transport,
    /** The remote's name; `local` for the local socket. */
    readonly remote: string,
    /** The project that the remote is set to use. It is not added to paths. */
    readonly defaultProject: string,
    readonly server: ServerInfo,
  ) {}

  /** The server's `https://` address; absent over a unix socket. */
  get url(): string | undefined {
    const { origin } = this.transport.route;
    return origin.startsWith("https:") ? origin : undefined;
  }

  async get<T>(path: string, shape?: Shape): Promise<T> {
    return (await this.fetch<T>(path, shape)).value;
  }

  /** Like `get`, but `undefined` for what does not exist. */
  find<T>(path: string, shape?: Shape): Promise<T | undefined> {
    return unlessMissing(this.get<T>(path, shape));
  }

  /** Like `find`, with the ETag to pass to `write`. */
  read<T>(path: string, shape?: Shape): Promise<{ value: T; etag: string | undefined } | undefined> {
    return unlessMissing(this.fetch<T>(path, shape));
  }

  /** Returns the reply's metadata or, if the server starts an operation, that operation's once it has succeeded. */
  write<T = unknown>(
    method: "POST" | "PUT" | "PATCH" | "DELETE",
    path: string,
    body?: unknown,
    { etag, onProgress }: WriteOptions = {},
  ): Promise<T> {
    // The server may have saved the change before it failed on a snapshot, and only a PUT is safe to send twice.
    const when = (error: unknown): boolean =>
      DISTURBED.when(error) || (method === "PUT" && hasCode(error, "snapshot-changing"));
    return retry({ ...DISTURBED, when }, () => this.complete(jsonRequest(method, path, body, etag), onProgress));
  }

  /** Like `write`, for a `POST` of bytes, such as an image. */
  upload<T = unknown>(path: string, body: string | Uint8Array | Readable, options: UploadOptions = {}): Promise<T> {
    const headers = { "content-type": "application/octet-stream", ...options.headers };
    return this.complete({ method: "POST", path, headers, body }, options.onProgress);
  }

  /** Downloads what is not JSON, such as a log. */
  text(path: string): Promise<string> {
    return this.transport.retry(async () => (await readAll((await this.open("GET", path)).body)).toString());
  }

  /** A read whose body is streamed. It is retried only until the body begins. */
  stream(method: "GET" | "HEAD", path: string): Promise<Response> {
    return this.transport.retry(() => this.open(method, path));
  }

  /** Starts an operation without waiting for it. */
  async start(path: string, body: unknown): Promise<Operation> {
    const request = jsonRequest("POST", path, body);
    return operationIn(this.transport, request, accepted(await exchange(this.transport, request)));
  }

  /** Waits until an operation has ended, and returns it whether it succeeded or failed. */
  waitFor(operation: Operation, options: WaitOptions = {}): Promise<Operation> {
    return waitForOperation(this.transport, operation, options);
  }

  /** Loads WebSocket support, and returns the function that opens one. */
  webSockets(): Promise<(path: string) => WebSocket> {
    return this.transport.webSockets();
  }

  /** A connection of its own that speaks another protocol. The caller closes it. */
  upgrade(path: string, protocol: string): Promise<Socket> {
    return upgrade(this.transport, path, protocol);
  }

  /** Ends all connections, and with them any request under way. */
  close(): Promise<void> {
    return this.transport.close();
  }

  private fetch<T>(path: string, shape?: Shape): Promise<{ value: T; etag: string | undefined }> {
    return this.transport.retry(async () => {
      const request: Request = { method: "GET", path };
      const send = async () => accepted(await exchange(this.transport, request));
      const { envelope, etag } = await retry(DISTURBED, send);
      if (shape && !shape(envelope.metadata)) throw this.transport.unusable(request, "sent a reply of the wrong shape");
      return { value: envelope.metadata as T, etag };
    });
  }

  private async open(method: "GET" | "HEAD", path: string): Promise<Response> {
    const request = { method, path };
    const response = await this.transport.send(request);
    if (response.status === 200) return response;
    if (method === "HEAD") throw new ServerError(response.status, `status ${response.status}`);
    throw refusal(await readReply(this.transport, request, response));
  }

  private async complete<T>(request: Request, onProgress: WriteOptions["onProgress"]): Promise<T> {
    const reply = accepted(await exchange(this.transport, request));
    if (reply.envelope.type === "sync") return reply.envelope.metadata as T;
    const operation = operationIn(this.transport, request, reply);
    // A token's operation runs until someone uses the token.
    if (operation.class === "token") return operation.metadata as T;
    return outcome(await this.waitFor(operation, { project: projectOf(request.path), onProgress })) as T;
  }
}

function jsonRequest(method: Request["method"], path: string, body: unknown, etag?: string): Request {
  const headers = { "content-type": "application/json", ...(etag && { "if-match": etag }) };
  return { method, path, headers, body: JSON.stringify(body) };
}

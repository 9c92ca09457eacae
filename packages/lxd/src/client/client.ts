import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { exchange, jsonRequest, readReply } from "./api.js";
import { hasCode, ServerError, unlessMissing } from "./errors.js";
import { type Operation, operationIn, outcome, type Progress, type WaitOptions, waitFor } from "./operation.js";
import type { ServerInfo } from "./server.js";
import type { Request, Response, Transport } from "./transport.js";
import { Locks, type RetryPolicy, retry } from "./waiting.js";

/** Repeats a request that failed, without changing anything, because of other work on the server. */
export const DISTURBED: RetryPolicy = {
  when: (error) => hasCode(error, "other-resource-deleted", "busy"),
  retries: 7,
  minTimeout: 10,
  maxTimeout: 150,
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
  constructor(
    readonly transport: Transport,
    /** The remote's name; `local` for the local socket. */
    readonly remote: string,
    /** The project that the remote is set to use. It is not added to paths. */
    readonly defaultProject: string,
    readonly server: ServerInfo,
    /** Keeps apart requests that fail, or undo each other, when the server runs them at once. */
    readonly locks = new Locks(),
    /** Runs before each write, and prevents it by rejecting. */
    readonly guard: () => Promise<void> = async () => {},
  ) {}

  /** This client with a guard. The two share their connections and locks. */
  guardedBy(guard: Client["guard"]): Client {
    return new Client(this.transport, this.remote, this.defaultProject, this.server, this.locks, guard);
  }

  /** The server's `https://` address; absent over a unix socket. */
  get url(): string | undefined {
    const { address } = this.transport.route;
    return address.startsWith("https:") ? address : undefined;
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
    // The server may have saved the change before it failed on a snapshot, and only a PUT or a PATCH may be sent twice.
    const when = (error: unknown): boolean =>
      DISTURBED.when(error) || (["PUT", "PATCH"].includes(method) && hasCode(error, "snapshot-changing"));
    return retry({ ...DISTURBED, when }, () => this.complete(jsonRequest(method, path, body, etag), onProgress));
  }

  /** Like `write`, for a `POST` of bytes, such as an image. */
  upload<T = unknown>(path: string, body: string | Uint8Array | Readable, options: UploadOptions = {}): Promise<T> {
    const headers = { "content-type": "application/octet-stream", ...options.headers };
    return this.complete({ method: "POST", path, headers, body }, options.onProgress);
  }

  /** Downloads what is not JSON, such as a log. */
  text(path: string): Promise<string> {
    return this.transport.retry(async () => text((await this.open("GET", path)).body));
  }

  /** A read whose body is streamed. It is retried only until the body begins. */
  stream(method: "GET" | "HEAD", path: string): Promise<Response> {
    return this.transport.retry(() => this.open(method, path));
  }

  /** A `POST` whose reply is streamed, such as an export. */
  async download(path: string, body: unknown): Promise<Response> {
    const json = jsonRequest("POST", path, body);
    const request = { ...json, headers: { ...json.headers, accept: "application/octet-stream" } };
    await this.guard();
    const response = await this.transport.send(request);
    if (response.status < 300 && response.headers["content-type"] !== "application/json") return response;
    await readReply(this.transport, request, response);
    throw this.transport.unusable(request, "sent JSON in place of a file");
  }

  /** Starts an operation without waiting for it. */
  async start(path: string, body: unknown): Promise<Operation> {
    const request = jsonRequest("POST", path, body);
    await this.guard();
    return operationIn(this.transport, request, await exchange(this.transport, request));
  }

  /** Waits until an operation has ended, and returns it whether it succeeded or failed. */
  waitFor(operation: Operation, options: WaitOptions = {}): Promise<Operation> {
    return waitFor(this.transport, operation, options);
  }

  /** Ends all connections, and with them any request under way. */
  async close(): Promise<void> {
    this.transport.close();
  }

  private fetch<T>(path: string, shape?: Shape): Promise<{ value: T; etag: string | undefined }> {
    return this.transport.retry(async () => {
      const request: Request = { method: "GET", path };
      const { metadata, etag } = await retry(DISTURBED, () => exchange(this.transport, request));
      if (shape && !shape(metadata)) throw this.transport.unusable(request, "sent a reply of the wrong shape");
      return { value: metadata as T, etag };
    });
  }

  private async open(method: "GET" | "HEAD", path: string): Promise<Response> {
    const request = { method, path };
    const response = await this.transport.send(request);
    if (response.status === 200) return response;
    // The reply to a HEAD has no body to give the reason.
    if (method === "GET") await readReply(this.transport, request, response);
    throw new ServerError(response.status, `status ${response.status}`);
  }

  private async complete<T>(request: Request, onProgress: WriteOptions["onProgress"]): Promise<T> {
    await this.guard();
    const reply = await exchange(this.transport, request);
    if (reply.type === "sync") return reply.metadata as T;
    const operation = operationIn(this.transport, request, reply);
    // A token's operation runs until someone uses the token.
    if (operation.class === "token") return operation.metadata as T;
    const project = new URLSearchParams(request.path.split("?")[1]).get("project") ?? undefined;
    return outcome(await this.waitFor(operation, { project, onProgress })) as T;
  }
}

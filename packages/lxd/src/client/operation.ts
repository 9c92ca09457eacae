import { apiPath, exchange, type Reply } from "./api.js";
import { ConnectionError, hasCode, ServerError, UNKNOWN_RESULT } from "./errors.js";
import type { Request, Transport } from "./transport.js";
import { poll } from "./waiting.js";

/** Work that the server carries on with after it has answered. */
export interface Operation {
  readonly id: string;
  readonly class: "task" | "websocket" | "token" | "durable";
  readonly status: string;
  readonly description?: string;
  readonly created_at?: string;
  /** The URLs of what it works on, by collection. */
  readonly resources?: Readonly<Record<string, readonly string[]>> | null;
  /** Below 200 while it runs, and 200 once it has succeeded. */
  readonly status_code: number;
  readonly metadata: Readonly<Record<string, unknown>> | null;
  readonly err: string;
  /** The HTTP status of the failure, on servers that keep it. */
  readonly err_code?: number;
}

/** How far a long operation, such as a download, has come. */
export interface Progress {
  readonly message: string;
  readonly percent?: number;
}

export interface WaitOptions {
  readonly project?: string;
  readonly onProgress?: (progress: Progress) => void;
  /** Ends the waiting, not the operation. */
  readonly signal?: AbortSignal;
}

const OVERDUE_MS = 500;

/** Waits until an operation has succeeded or failed. A quick one costs a single request. */
export async function waitFor(transport: Transport, started: Operation, options: WaitOptions): Promise<Operation> {
  let shown: string | undefined;
  const read = async (): Promise<Operation> => {
    const operation = await transport.retry(() => waitOnce(transport, started.id, options));
    const progress = progressOf(operation);
    if (progress && progress.message !== shown) options.onProgress?.(progress);
    shown = progress?.message;
    return operation;
  };
  const isOver = ({ status_code }: Operation): boolean => status_code >= 200 || options.signal?.aborted === true;
  return isOver(started) ? started : poll(Infinity, read, isOver);
}

/** The metadata of an operation that has succeeded; otherwise throws its failure. */
export function outcome({ status, status_code, metadata, err, err_code }: Operation): Operation["metadata"] {
  if (status_code === 200) return metadata;
  throw new ServerError(err_code || status_code, err || `The operation ended as "${status}".`);
}

export function operationIn(transport: Transport, request: Request, { metadata }: Reply): Operation {
  const operation = metadata as Partial<Operation> | null;
  if (typeof operation?.id === "string" && typeof operation.status_code === "number") return operation as Operation;
  throw transport.unusable(request, "sent a malformed reply in place of an operation");
}

function progressOf({ metadata }: Pick<Operation, "metadata">): Progress | undefined {
  // Each stage leaves a key behind, and unpacking follows the download.
  const stages = Object.entries(metadata ?? {}).filter(([key]) => key.endsWith("_progress"));
  const message = (stages.find(([key]) => key !== "download_progress") ?? stages[0])?.[1];
  if (typeof message !== "string") return undefined;
  const percent = /(\d{1,3})%/.exec(message)?.[1];
  return percent ? { message, percent: Number(percent) } : { message };
}

/** Asks the server to answer when the operation ends, or after a few seconds. */
function waitOnce(transport: Transport, id: string, { project, onProgress }: WaitOptions): Promise<Operation> {
  const holdSeconds = onProgress ? 1 : 3;
  const done = new AbortController();
  const get = async (path: string, more?: Partial<Request>): Promise<Operation> => {
    const request: Request = { method: "GET", path, ...more };
    return operationIn(transport, request, await exchange(transport, request));
  };
  const read = () => get(apiPath(["operations", id], { project }));
  const waitPath = apiPath(["operations", id, "wait"], { timeout: holdSeconds, project });
  const waited = get(waitPath, { holdSeconds, signal: done.signal }).catch(async (error: unknown) => {
    if (!(error instanceof ServerError)) throw error;
    // LXD reports a failed operation and the end of the wait as errors, with a status that depends on its release.
    // Reading the operation tells those from a refusal to wait.
    return read().catch((cause: unknown) => {
      const isFailure = cause instanceof ServerError && error.httpStatus === 200 && !hasCode(error, "deadline");
      throw isFailure ? error : unknownResult(transport, id, cause);
    });
  });
  return new Promise((resolve, reject) => {
    // A server forgets a result after five seconds, so an overdue wait is raced by a read, whose failure is ignored.
    const readInstead = async (): Promise<void> => {
      resolve(await read());
      done.abort();
    };
    const timer = setTimeout(() => readInstead().catch(() => {}), holdSeconds * 1000 + OVERDUE_MS);
    waited.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** The server's refusal to tell how an operation went must not be taken for that operation's failure. */
function unknownResult({ route }: Transport, id: string, cause: unknown): unknown {
  if (!(cause instanceof ServerError)) return cause;
  const what =
    cause.status === 404
      ? `no longer knows operation ${id}, as happens when it restarts`
      : `cannot tell how operation ${id} went: ${cause.reason}`;
  return new ConnectionError({ message: `The server at ${route.address} ${what}.`, mend: UNKNOWN_RESULT }, { cause });
}

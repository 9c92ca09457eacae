import { ConnectionError, ServerError, UNKNOWN_RESULT } from "./errors.js";
import { apiPath } from "./path.js";
import { accepted, exchange, type Reply, refusal } from "./reply.js";
import type { Request, Transport } from "./transport.js";

/** Work that the server carries on with after it has answered. */
export interface Operation {
  readonly id: string;
  readonly class: "task" | "websocket" | "token" | "durable";
  readonly status: string;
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

/** Waits until an operation has ended, well or badly. A quick one costs a single request. */
export async function waitForOperation(
  transport: Transport,
  started: Operation,
  options: WaitOptions,
): Promise<Operation> {
  const holdSeconds = options.onProgress ? 1 : 3;
  let operation = started;
  let shown: string | undefined;
  while (operation.status_code < 200 && !options.signal?.aborted) {
    operation = await transport.retry(() => watch(transport, started.id, options.project, holdSeconds));
    const progress = progressOf(operation);
    if (progress && progress.message !== shown) options.onProgress?.(progress);
    shown = progress?.message;
  }
  return operation;
}

/** The metadata of an operation that has succeeded; otherwise throws its failure. */
export function outcome({ status, status_code, metadata, err, err_code }: Operation): Operation["metadata"] {
  if (status_code === 200) return metadata;
  throw new ServerError(err_code || status_code, err || `The operation ended as "${status}".`);
}

export function operationIn(transport: Transport, request: Request, { envelope }: Reply): Operation {
  const operation = envelope.metadata as Partial<Operation> | null;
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

/** A server forgets a result after five seconds, so a wait that is overdue is raced by a plain read. */
function watch(transport: Transport, id: string, project: string | undefined, holdSeconds: number): Promise<Operation> {
  const overtaken = new AbortController();
  const path = apiPath(["operations", id, "wait"], { timeout: holdSeconds, project });
  const wait: Request = { method: "GET", path, holdSeconds, signal: overtaken.signal };
  const read: Request = { method: "GET", path: apiPath(["operations", id], { project }) };
  return new Promise((resolve, reject) => {
    const overtake = async (): Promise<void> => {
      resolve(operationIn(transport, read, accepted(await exchange(transport, read))));
      overtaken.abort();
    };
    // If the read fails too, the wait has the last word.
    const timer = setTimeout(() => overtake().catch(() => {}), holdSeconds * 1000 + OVERDUE_MS);
    look(transport, id, wait, read)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

async function look(transport: Transport, id: string, wait: Request, read: Request): Promise<Operation> {
  const waited = await exchange(transport, wait);
  if (waited.envelope.type !== "error") return operationIn(transport, wait, waited);
  if (waited.status === 404) throw vanished(transport, id);
  if (waited.status !== 200) throw lostSight(transport, id, refusal(waited));

  // Some servers report a failure and the end of the wait alike, as an error. The operation itself tells which.
  const current = await exchange(transport, read);
  if (current.status === 200) return operationIn(transport, read, accepted(current));
  if (!/context (deadline exceeded|canceled)/.test(waited.envelope.error ?? "")) throw refusal(waited);
  throw current.status === 404 ? vanished(transport, id) : lostSight(transport, id, refusal(current));
}

function vanished({ route }: Transport, id: string): ConnectionError {
  const message = `The server at ${route.place} no longer knows operation ${id}, as happens when it restarts.`;
  return new ConnectionError({ message, mend: UNKNOWN_RESULT });
}

/** A refusal to tell how an operation went is not that operation's failure. */
function lostSight({ route }: Transport, id: string, cause: ServerError): ConnectionError {
  const message = `The server at ${route.place} cannot tell how operation ${id} went: ${cause.reason}.`;
  return new ConnectionError({ message, mend: UNKNOWN_RESULT }, { cause });
}

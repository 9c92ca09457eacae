import { LxdcdkError } from "@lxdcdk/core/manifest";
import { ServerError } from "./errors.js";
import type { Request, Response, Transport } from "./transport.js";

// The paths, requests and replies of the servers' REST API.

/** A path below `/1.0`, with every segment and query value percent-encoded. */
export function apiPath(
  segments: readonly string[],
  query: Record<string, string | number | boolean | undefined> = {},
): string {
  // A server reads an empty segment, "." and ".." as the collection or its parent, even if they are encoded.
  const invalid = segments.find((segment) => /^\.{0,2}$/.test(segment));
  if (invalid !== undefined) throw new LxdcdkError(`"${invalid}" cannot be the name of anything on a server.`);
  const path = ["/1.0", ...segments.map(encodeURIComponent)].join("/");
  const search = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : `${encodeURIComponent(key)}=${encodeURIComponent(value)}`,
  );
  return search.length > 0 ? `${path}?${search.join("&")}` : path;
}

export function jsonRequest(method: Request["method"], path: string, body: unknown, etag?: string): Request {
  const headers = { "content-type": "application/json", ...(etag && { "if-match": etag }) };
  return { method, path, headers, body: JSON.stringify(body) };
}

/** A JSON reply that is not an error. */
export interface Reply {
  /** If `async`, the metadata is an operation. */
  readonly type: "sync" | "async";
  readonly metadata: unknown;
  readonly etag: string | undefined;
}

/** Sends a request and reads the reply. A refusal is thrown as a `ServerError`. */
export async function exchange(transport: Transport, request: Request): Promise<Reply> {
  return readReply(transport, request, await transport.send(request));
}

export async function readReply(transport: Transport, request: Request, response: Response): Promise<Reply> {
  const { status, headers, body } = response;
  const { type, metadata, error, error_code } = parseOrEmpty(await textOf(body));
  if (type === "error") throw new ServerError(error_code || status, error || `status ${status}`, status);
  if (status < 300 && (type === "sync" || type === "async") && metadata !== undefined) {
    return { type, metadata, etag: headers.etag };
  }
  // A gateway's own 404 says nothing about the resource, so a status alone is never a `ServerError`.
  throw transport.unusable(request, `sent a malformed reply with status ${status}`);
}

/** Decodes the whole body at once, which is faster than `text` of node:stream/consumers. */
async function textOf(body: Response["body"]): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return Buffer.concat(chunks).toString();
}

function parseOrEmpty(json: string): { type?: string; metadata?: unknown; error?: string; error_code?: number } {
  try {
    return JSON.parse(json) ?? {};
  } catch {
    return {};
  }
}

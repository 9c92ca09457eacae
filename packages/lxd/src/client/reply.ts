import { ServerError } from "./errors.js";
import type { Request, Response, Transport } from "./transport.js";

/** What the server wraps around every JSON answer. */
export interface Envelope {
  readonly type: "sync" | "async" | "error";
  readonly metadata?: unknown;
  readonly error?: string;
  readonly error_code?: number;
}

export interface Reply {
  readonly status: number;
  readonly envelope: Envelope;
  readonly etag: string | undefined;
}

/** Sends a request and reads its envelope, which may be an error's. */
export async function exchange(transport: Transport, request: Request): Promise<Reply> {
  return readReply(transport, request, await transport.send(request));
}

export async function readReply(transport: Transport, request: Request, response: Response): Promise<Reply> {
  const { status } = response;
  const envelope = parseEnvelope((await readAll(response.body)).toString());
  // A gateway's own 404 says nothing about the resource, so only the server's envelope is believed.
  if (!envelope || (status >= 300 && envelope.type !== "error")) {
    throw transport.unusable(request, `sent a malformed reply with status ${status}`);
  }
  return { status, envelope, etag: response.headers.etag?.toString() };
}

/** Throws the server's refusal, if the reply is one. */
export function accepted(reply: Reply): Reply {
  if (reply.envelope.type === "error") throw refusal(reply);
  return reply;
}

export function refusal({ status, envelope }: Reply): ServerError {
  return new ServerError(envelope.error_code || status, envelope.error || `status ${status}`);
}

export async function readAll(body: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return Buffer.concat(chunks);
}

function parseEnvelope(text: string): Envelope | undefined {
  try {
    const envelope = JSON.parse(text);
    return envelope.type === "error" || (["sync", "async"].includes(envelope.type) && "metadata" in envelope)
      ? envelope
      : undefined;
  } catch {
    return undefined;
  }
}

import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";

/** What a plan needs to know of a file's bytes. */
export interface Content {
  readonly size: number;
  /** Absent: it was not read, since its size tells that it differs. */
  readonly sha256?: string;
  /** Present for text that is short enough for a line diff. */
  readonly text?: string;
}

export const MOST_BYTES_SHOWN = 256 * 1024;

/** Reads content of any size, and keeps no more of it than can be shown. */
export async function digest(chunks: AsyncIterable<Buffer>): Promise<Content> {
  const hash = createHash("sha256");
  const head: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    hash.update(chunk);
    size += chunk.length;
    if (size <= MOST_BYTES_SHOWN) head.push(chunk);
  }
  const text = size <= MOST_BYTES_SHOWN ? readable(Buffer.concat(head)) : undefined;
  return { size, sha256: hash.digest("hex"), text };
}

export function contentOf(text: string): Content {
  const bytes = Buffer.from(text);
  return { size: bytes.length, sha256: createHash("sha256").update(bytes).digest("hex"), text: readable(bytes) };
}

function readable(bytes: Buffer): string | undefined {
  return bytes.length <= MOST_BYTES_SHOWN && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

export function summaryOf({ size, sha256 }: Content): string {
  return `(${size} ${size === 1 ? "byte" : "bytes"}${sha256 ? `, SHA-256 ${sha256.slice(0, 12)}` : ""})`;
}

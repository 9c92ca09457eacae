import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { closeSync, mkdtempSync, openSync, readFileSync, readSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { LxdcdkError } from "../manifest/index.js";
import { hasToken } from "../synth/tokens.js";
import type { ResourceBuilder } from "./builder.js";
import { satisfying } from "./props.js";

export const localPath = satisfying("a path or a file: URL", (path) =>
  path instanceof URL ? path.protocol === "file:" : typeof path === "string" && path !== "" && !hasToken(path),
);

/** A relative path starts where lxdcdk is run. */
export function absolutePath(path: string | URL): string {
  return typeof path === "string" ? resolve(path) : fileURLToPath(path);
}

/** Runs `read`, and reports its failure as one to read the file. */
export function reading<Result>(
  builder: ResourceBuilder,
  field: string,
  file: string,
  read: () => Result,
): Result | undefined {
  try {
    return read();
  } catch (error) {
    builder.error(field, `Cannot read ${file}: ${(error as Error).message}.`);
    return undefined;
  }
}

/** The size of a regular file. Opening a pipe would wait for ever. */
export function sizeOf(file: string): number {
  const stats = statSync(file);
  if (!stats.isFile()) throw new LxdcdkError("it is not a regular file");
  return stats.size;
}

export function readText(file: string, maxBytes: number): string {
  const size = sizeOf(file);
  if (size > maxBytes) throw new LxdcdkError(`it has ${size} bytes, and the limit is ${maxBytes / 2 ** 20} MiB`);
  return decodeText(readFileSync(file));
}

export function decodeText(bytes: Uint8Array): string {
  if (!isUtf8(bytes)) throw new LxdcdkError("it is not UTF-8 text");
  return new TextDecoder().decode(bytes);
}

/** Enough of the start of a file to hold a `#!` line. */
export function readHead(file: string): Buffer {
  const head = Buffer.alloc(512);
  const descriptor = openSync(file, "r");
  try {
    return head.subarray(0, readSync(descriptor, head));
  } finally {
    closeSync(descriptor);
  }
}

let scratch: string | undefined;

/** Assets are files, so bytes are kept in one for as long as the process runs. */
export function fileHolding(bytes: Uint8Array): string {
  if (scratch === undefined) {
    const folder = mkdtempSync(join(tmpdir(), "lxdcdk-"));
    process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
    scratch = folder;
  }
  const file = join(scratch, createHash("sha256").update(bytes).digest("hex"));
  writeFileSync(file, bytes);
  return file;
}

import { createHash } from "node:crypto";
import { closeSync, openSync, readSync, statSync } from "node:fs";

const chunk = Buffer.allocUnsafeSlow(256 * 1024);

/** The SHA-256 of a file of any size. */
export function hashFile(file: string): string {
  // Opening a pipe would wait for ever, and a device may have no end.
  if (!statSync(file).isFile()) throw new Error("it is not a regular file");
  const hash = createHash("sha256");
  const descriptor = openSync(file, "r");
  try {
    for (let size = readSync(descriptor, chunk); size > 0; size = readSync(descriptor, chunk)) {
      hash.update(chunk.subarray(0, size));
    }
  } finally {
    closeSync(descriptor);
  }
  return hash.digest("hex");
}

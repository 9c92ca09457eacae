import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import type { Query } from "./live.js";

/** Large reads keep the overhead of a stream below the time of the hash. */
export const CHUNK_BYTES = 1024 * 1024;

/** The SHA-256 of a file on this machine, or why it cannot be read. */
export function fileChecksum(file: string): Query<{ sha256?: string; failure?: string }> {
  return {
    id: JSON.stringify(["checksum", file]),
    async run() {
      const hash = createHash("sha256");
      try {
        for await (const chunk of createReadStream(file, { highWaterMark: CHUNK_BYTES })) hash.update(chunk);
        return { sha256: hash.digest("hex") };
      } catch (error) {
        return { failure: (error as Error).message };
      }
    },
  };
}

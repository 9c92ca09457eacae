import { createReadStream } from "node:fs";
import pLimit from "p-limit";
import { type Entry, type InstanceRef, readFile, ServerError, withSftp } from "../../client/index.js";
import type { Question } from "../../model/live.js";
import { type Content, digest, MOST_BYTES_SHOWN } from "./content.js";

/** What is at a path in a guest. */
export interface Sighting {
  /** Absent: nothing. */
  readonly entry?: Entry;
  readonly content?: Content;
  /** Why the server could not look. */
  readonly failure?: string;
}

export interface Look {
  readonly followLink?: boolean;
  /** Read a file too, if it has this size or is small. */
  readonly expectedSize?: number;
}

// Each look holds two connections, and a tree may have a thousand files.
const inTurn = pLimit(8);

export function lookAt(instance: InstanceRef, path: string, { followLink, expectedSize }: Look): Question<Sighting> {
  return {
    id: JSON.stringify(["guest", instance.project, instance.name, path, followLink, expectedSize]),
    answer: (client) =>
      inTurn(async (): Promise<Sighting> => {
        const entry = await withSftp(client, instance, (sftp) => sftp.stat(path, { followLink }));
        if (entry?.type !== "file" || expectedSize === undefined) return { entry };
        if (entry.size > MOST_BYTES_SHOWN && entry.size !== expectedSize)
          return { entry, content: { size: entry.size } };
        const file = await readFile(client, instance, path);
        return file ? { entry, content: await digest(file) } : {};
      }).catch((error: unknown) => {
        if (error instanceof ServerError) return { failure: error.reason };
        throw error;
      }),
  };
}

export function localContent(file: string): Question<Content> {
  return { id: JSON.stringify(["local", file]), answer: () => inTurn(() => digest(createReadStream(file))) };
}

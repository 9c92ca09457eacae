import { createReadStream } from "node:fs";
import { posix } from "node:path";
import pLimit from "p-limit";
import {
  type Client,
  type Entry,
  type InstanceRef,
  listDirectory,
  readFile,
  ServerError,
  type Sftp,
  withSftp,
} from "../../client/index.js";
import type { Question } from "../../model/live.js";
import { fingerprint } from "../../model/marker.js";
import { type Content, digest, MOST_BYTES_SHOWN } from "./content.js";

/** What is at a path in a guest. */
export interface Sighting {
  /** Absent: nothing. */
  readonly entry?: Entry;
  readonly content?: Content;
  /** The path with the symbolic links on the way to it resolved, which tells the disk that it lies on. */
  readonly realPath?: string;
  /** Of a directory that root owns on an instance with mounts: whether it holds nothing. */
  readonly isEmpty?: boolean;
  /** Why the server could not look. */
  readonly failure?: string;
}

export interface Look {
  readonly followLink?: boolean;
  /** Find the real path. Without mounts there is no need. */
  readonly resolve?: boolean;
  /** Read a file too, if it is small or the fingerprint of its size is one of these. */
  readonly sizes?: readonly string[];
}

// Each look holds two connections, and a tree may have a thousand files.
const inTurn = pLimit(8);

export function lookAt(instance: InstanceRef, path: string, look: Look): Question<Sighting> {
  return {
    id: JSON.stringify(["guest", instance.project, instance.name, path, look]),
    answer: (client) =>
      inTurn(() => withSftp(client, instance, (sftp) => inspect({ client, instance, sftp }, path, look))).catch(
        (error: unknown) => {
          if (error instanceof ServerError) return { failure: error.reason };
          throw error;
        },
      ),
  };
}

/** An open connection to the files of an instance. */
export interface Guest {
  readonly client: Client;
  readonly instance: InstanceRef;
  readonly sftp: Sftp;
}

export async function inspect(
  { client, instance, sftp }: Guest,
  path: string,
  { followLink, resolve, sizes }: Look,
): Promise<Sighting> {
  const realPath = resolve ? await realPathOf(sftp, path, followLink) : path;
  const entry = await sftp.stat(path, { followLink });
  if (resolve && entry?.type === "directory" && entry.uid === 0) {
    const names = await listDirectory(client, instance, realPath);
    return { entry, realPath, isEmpty: names?.every((name) => name === "lost+found") };
  }
  if (entry?.type !== "file" || !sizes) return { entry, realPath };
  if (entry.size > MOST_BYTES_SHOWN && !sizes.includes(fingerprint(entry.size))) {
    return { entry, realPath, content: { size: entry.size } };
  }
  const file = await readFile(client, instance, path);
  return file ? { entry, realPath, content: await digest(file) } : { realPath };
}

/** As in Linux. */
const MOST_LINKS = 40;

/** The servers' SFTP `realpath` only tidies the text, so the links are followed here. */
async function realPathOf(sftp: Sftp, path: string, followLast = false): Promise<string> {
  const rest = path.split("/").filter(Boolean);
  let real = "/";
  for (let links = 0; rest.length > 0; ) {
    const next = posix.join(real, rest.shift() ?? "");
    const isFollowed = (rest.length > 0 || followLast) && links < MOST_LINKS;
    if (isFollowed && (await sftp.stat(next))?.type === "symlink") {
      const target = await sftp.readLink(next);
      links++;
      rest.unshift(...target.split("/").filter(Boolean));
      if (posix.isAbsolute(target)) real = "/";
    } else real = next;
  }
  return real;
}

export function localContent(file: string): Question<Content> {
  return { id: JSON.stringify(["local", file]), answer: () => inTurn(() => digest(createReadStream(file))) };
}

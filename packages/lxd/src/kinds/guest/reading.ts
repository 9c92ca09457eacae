import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import pLimit from "p-limit";
import {
  type Client,
  type Entry,
  exec,
  type FileHost,
  listDirectory,
  readFile,
  ServerError,
  type Sftp,
  withSftp,
} from "../../client/index.js";
import type { Query } from "../../model/live.js";
import { checksum } from "../../model/marker.js";

// Reading what is at a path in a guest.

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

/** What is at a path in a guest. */
export interface PathContents {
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

export interface ReadOptions {
  readonly followLink?: boolean;
  /** Find the real path. Without mounts there is no need. */
  readonly resolve?: boolean;
  /** Read a file too, if it is small or the checksum of its size is one of these. */
  readonly sizes?: readonly string[];
  /** Commands can run in the guest, so it can be asked for the checksum of a large file. */
  readonly canRun?: boolean;
}

// Each read holds two connections, and a tree may have a thousand files.
const limit = pLimit(8);

export function pathQuery(instance: FileHost, path: string, options: ReadOptions): Query<PathContents> {
  return {
    id: JSON.stringify(["guest", ...Object.values(instance), path, options]),
    run: (client) =>
      limit(() =>
        withSftp(client, instance, (sftp) => readPath({ client, instance, sftp }, path, options), { onlyReads: true }),
      ).catch((error: unknown) => {
        if (error instanceof ServerError) return { failure: error.reason };
        throw error;
      }),
  };
}

/** An open connection to the files of an instance. */
interface Guest {
  readonly client: Client;
  readonly instance: FileHost;
  readonly sftp: Sftp;
}

export async function readPath(
  { client, instance, sftp }: Guest,
  path: string,
  { followLink, resolve, sizes, canRun }: ReadOptions,
): Promise<PathContents> {
  const realPath = resolve ? await realPathOf(sftp, path, followLink) : path;
  const entry = await sftp.stat(path, { followLink });
  if (resolve && entry?.type === "directory" && entry.uid === 0) {
    const names = await listDirectory(client, instance, realPath);
    return { entry, realPath, isEmpty: names?.every((name) => name === "lost+found") };
  }
  if (entry?.type !== "file" || !sizes) return { entry, realPath };
  if (entry.size > MOST_BYTES_SHOWN && !sizes.includes(checksum(entry.size))) {
    return { entry, realPath, content: { size: entry.size } };
  }
  const sha256 =
    canRun && entry.size > MOST_BYTES_FETCHED && (await checksumInGuest(client, instance, path, entry.size));
  if (sha256) return { entry, realPath, content: { size: entry.size, sha256 } };
  const file = await readFile(client, instance, path);
  return file ? { entry, realPath, content: await digest(file) } : { realPath };
}

/** A smaller file is fetched sooner than a command is started. */
const MOST_BYTES_FETCHED = 4 * 1024 * 1024;

/** Gives nothing if the guest has no `sha256sum`, or this client may not run it. */
async function checksumInGuest(
  client: Client,
  instance: FileHost,
  path: string,
  size: number,
): Promise<string | undefined> {
  const options = { command: ["sha256sum", path], timeoutSeconds: 30 + size / 10_000_000 };
  const result = await exec(client, instance, options).catch((error: unknown) => {
    if (!LxdcdkError.is(error)) throw error;
  });
  return result?.exitCode === 0 ? /^\\?([\da-f]{64}) /.exec(result.output)?.[1] : undefined;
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

export function localContent(file: string): Query<Content> {
  return { id: JSON.stringify(["local", file]), run: () => limit(() => digest(createReadStream(file))) };
}

/** Tells one content of a file from another. A file that was too large to read is known by its size and time. */
export function versionOf({ entry, content }: PathContents = {}): string {
  return content?.sha256 ?? `${entry?.size} ${entry?.modified}`;
}

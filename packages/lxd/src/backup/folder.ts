import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { LxdcdkError, type Manifest, parseManifest, serializeManifest, sortKeys } from "@lxdcdk/core/manifest";
import * as z from "zod/mini";
import type { Archive, Backup } from "../model/archive.js";
import { type Body, isBody } from "../model/body.js";
import { CHUNK_BYTES } from "../model/file.js";
import { digestOfManifest } from "../model/history.js";
import { addressSchema } from "../model/marker.js";

// The folder that a backup is. Its index is written last, so an interrupted backup never looks complete.

const BACKUP_VERSION = 1;
const INDEX = "backup.json";
const MANIFEST = "manifest.json";
/** It is there until the index is, and tells a folder that may be written again from one that is someone else's. */
const INCOMPLETE = "INCOMPLETE";
const CONTENTS = ["archives", "assets", MANIFEST, `${INDEX}.new`];

interface Index {
  readonly version: typeof BACKUP_VERSION;
  readonly time: string;
  readonly app?: string;
  readonly stacks: readonly string[];
  /** The digest of the manifest. */
  readonly manifest: string;
  /** Each `file` is relative to the folder. */
  readonly archives: readonly Archive[];
}

const text = z.string();
const indexSchema = z.object({
  version: z.literal(BACKUP_VERSION),
  time: text,
  app: z.optional(text),
  stacks: z.array(text),
  manifest: text,
  archives: z.array(
    z.object({
      path: text,
      address: addressSchema,
      body: z.custom<Body>(isBody),
      file: text.check(z.regex(/^archives\/[\w.-]+$/)),
      size: z.number(),
      sha256: text,
    }),
  ),
  sha256: text,
});

const checksumOf = (index: Index): string =>
  createHash("sha256")
    .update(JSON.stringify(sortKeys(index)))
    .digest("hex");

/** Reads the index of a backup for these stacks of an app. The archives are checked by the plan that needs them. */
export async function readBackup(folder: string, app: Manifest, stacks: readonly string[]): Promise<Backup> {
  const index = await readIndex(folder);
  const isOtherApp = index.app !== undefined && app.name !== undefined && index.app !== app.name;
  if (isOtherApp || !index.stacks.some((name) => stacks.includes(name))) {
    const [theirs, ours] = [index.stacks, stacks].map((names) => names.map((name) => `"${name}"`).join(", "));
    throw new LxdcdkError(
      isOtherApp
        ? `The backup in ${folder} is of the app "${index.app}", and this is "${app.name}".`
        : `The backup in ${folder} is of another stack: it holds ${theirs}, and this deploy is of ${ours}.`,
    );
  }
  const digest = digestOfManifest(app);
  const own = await readFile(join(folder, MANIFEST))
    .then(parseManifest)
    .catch(() => undefined);
  if (own && digestOfManifest(own) === digest && digest !== index.manifest)
    throw new LxdcdkError({
      message: `${join(folder, MANIFEST)} has been altered since the backup.`,
      mend: "Copy the backup again, or restore it with the app's code.",
    });
  return { time: index.time, archives: index.archives.map((it) => ({ ...it, file: resolve(folder, it.file) })) };
}

async function readIndex(folder: string): Promise<Index> {
  const file = join(folder, INDEX);
  if (!existsSync(file)) {
    throw new LxdcdkError(
      existsSync(join(folder, INCOMPLETE))
        ? { message: `The backup in ${folder} was interrupted, and is incomplete.`, mend: "Use another." }
        : {
            message: `There is no backup in ${folder}: it has no ${INDEX}.`,
            mend: "Name a folder that `lxdcdk backup` wrote.",
          },
    );
  }
  const bytes = await readFile(file).catch((cause: Error) => {
    throw new LxdcdkError(`Cannot read ${file}: ${cause.message}.`, { cause });
  });
  const damaged = { message: `${file} is truncated or altered.`, mend: "Copy the backup again, or use another." };
  let data: { version?: unknown } | null;
  try {
    data = JSON.parse(new TextDecoder().decode(bytes));
  } catch (cause) {
    throw new LxdcdkError(damaged, { cause });
  }
  if (Number(data?.version) > BACKUP_VERSION) {
    const message = `The backup in ${folder} has version ${data?.version}, but this lxdcdk reads version ${BACKUP_VERSION}.`;
    throw new LxdcdkError({ message, mend: "Upgrade lxdcdk." });
  }
  const { sha256, ...index } = indexSchema.safeParse(data).data ?? {};
  if (sha256 === undefined || sha256 !== checksumOf(index as Index)) throw new LxdcdkError(damaged);
  return index as Index;
}

/** Writes one backup. Its files hold whatever secrets the guests do, so only their owner can read them. */
export class BackupWriter {
  readonly #archives: Archive[] = [];
  #prepared: Promise<void> | undefined;

  constructor(readonly folder: string) {}

  /** Throws unless the folder is new, is empty, or holds a backup that was interrupted. */
  async check(): Promise<void> {
    const { folder } = this;
    const names = existsSync(folder) ? await this.#writing(readdir(folder)) : [];
    const mend = "Name a new folder, such as one with today's date.";
    if (names.includes(INDEX))
      throw new LxdcdkError({ message: `${folder} holds a backup already, which is never overwritten.`, mend });
    if (names.some((name) => name !== "lost+found") && !names.includes(INCOMPLETE))
      throw new LxdcdkError({ message: `${folder} is not empty.`, mend });
  }

  prepare(): Promise<void> {
    const work = async (): Promise<void> => {
      await this.check();
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await this.#write(INCOMPLETE, ["This backup was interrupted, or is still being written.\n"], "w");
      await Promise.all(CONTENTS.map((name) => rm(join(this.folder, name), { recursive: true, force: true })));
      await Promise.all(["archives", "assets"].map((name) => mkdir(join(this.folder, name), { mode: 0o700 })));
    };
    this.#prepared ??= this.#writing(work());
    return this.#prepared;
  }

  async addArchive(archive: Omit<Archive, "size" | "sha256">, content: AsyncIterable<Buffer>): Promise<void> {
    const hash = createHash("sha256");
    let size = 0;
    async function* measured(): AsyncGenerator<Buffer> {
      for await (const chunk of content) {
        hash.update(chunk);
        size += chunk.length;
        yield chunk;
      }
    }
    await this.#writing(this.#write(archive.file, measured()));
    this.#archives.push({ ...archive, size, sha256: hash.digest("hex") });
  }

  /** `assets` has the file for each SHA-256. */
  finish(manifest: Manifest, stacks: readonly string[], assets: ReadonlyMap<string, string>): Promise<void> {
    const work = async (): Promise<void> => {
      await this.prepare();
      for (const [sha256, file] of assets) await this.#write(`assets/${sha256}`, createReadStream(file));
      const serialized = serializeManifest(manifest);
      await this.#write(MANIFEST, [serialized]);
      const index: Index = {
        version: BACKUP_VERSION,
        time: new Date().toISOString(),
        app: manifest.name,
        stacks,
        manifest: digestOfManifest(parseManifest(serialized)),
        archives: this.#archives.toSorted((one, other) => (one.path < other.path ? -1 : 1)),
      };
      await this.#write(`${INDEX}.new`, [`${JSON.stringify({ ...index, sha256: checksumOf(index) }, undefined, 2)}\n`]);
      await rename(join(this.folder, `${INDEX}.new`), join(this.folder, INDEX));
      await rm(join(this.folder, INCOMPLETE));
    };
    return this.#writing(work());
  }

  /** The file is on the disk when this returns, so that the index never names one that a power cut has lost. */
  async #write(name: string, content: AsyncIterable<Buffer> | Iterable<string>, flags = "wx"): Promise<void> {
    const file = join(this.folder, name);
    const stream = createWriteStream(file, { flags, mode: 0o600, flush: true, highWaterMark: CHUNK_BYTES });
    await pipeline(content, stream).catch(async (error: unknown) => {
      if (name !== INCOMPLETE) await rm(file, { force: true });
      throw error;
    });
  }

  #writing<T>(work: Promise<T>): Promise<T> {
    return work.catch((cause: NodeJS.ErrnoException) => {
      if (LxdcdkError.is(cause) || cause.code === undefined) throw cause;
      const isFull = cause.code === "ENOSPC" || cause.code === "EDQUOT";
      throw new LxdcdkError(
        isFull
          ? {
              message: `The disk that holds ${this.folder} is full, so the backup is incomplete.`,
              mend: "Make room, and run it again.",
            }
          : `Cannot write the backup to ${this.folder}: ${cause.message}.`,
        { cause },
      );
    });
  }
}

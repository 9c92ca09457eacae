import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, ServerError, unlessMissing } from "../client/index.js";
import { type Address, tagOf } from "../model/address.js";
import type { Archive } from "../model/archive.js";
import { CHUNK_BYTES, fileChecksum } from "../model/file.js";
import type { Live } from "../model/live.js";
import { MARKER_KEY, parseMarker } from "../model/marker.js";
import type { Job } from "./job.js";
import { awaitTasks, isAbout } from "./operations.js";
import { type Proposals, refuse, requireAsset } from "./proposal.js";
import type { DesiredResource } from "./resource.js";

// An archive is imported under a name of its own, and gets its real name once it is whole and marked as the stack's.
// That name records the intent, which the archive's marker cannot: it names the address that was exported.

const PREFIX = "lxdcdk-import-";

export const isImportName = (name: string): boolean => name.startsWith(PREFIX);

export function importAddressOf({ address, desired }: DesiredResource, { path }: Pick<Archive, "path">): Address {
  return { ...address, name: `${PREFIX}${tagOf(desired.home, path)}` };
}

/** An import that a killed run had not yet marked may be incomplete, and the backup has its data. So it is deleted. */
export function discardImport(live: Live): Live {
  const { address, body } = live;
  const archived = !live.marker && isImportName(address.name) && parseMarker(body.config?.[MARKER_KEY]);
  if (!archived) return live;
  const { v, app, stack, path } = archived;
  const home = [address.project, archived.home].find((each) => each && address.name === PREFIX + tagOf(each, path));
  if (home === undefined) return live;
  return {
    ...live,
    gone: true,
    marker: { v, app, stack, home, path, at: address, declared: {}, unfinished: { trial: true } },
  };
}

export const MADE_FROM_FILE = "It is made from the file in fromBackup.";

/** A replacement would be empty, since only a creation reads the file in `fromBackup`. */
export function* refuseRemake({ desired: { manifest, stack }, action }: DesiredResource): Proposals {
  if (action !== "replace" || manifest.options?.fromBackup === undefined) return;
  const mend = `Remove it with \`lxdcdk destroy ${stack} --only ${manifest.path} --include-retained\`, and deploy again.`;
  yield refuse({
    field: "fromBackup",
    message: "What is made from a backup file cannot be replaced in one deploy.",
    mend,
  });
}

/** Refuses an archive that is damaged, or holds another type of instance or volume. `typeField` tells the type. */
export function* reviewArchive(resource: DesiredResource, typeField: "type" | "content_type"): Proposals {
  const archive = resource.restoration?.archive;
  yield* refuseRemake(resource);
  if (!archive) return;
  if (archive.isOpaque) return yield* [{ note: MADE_FROM_FILE }, ...requireAsset(resource, archive.sha256)];
  yield { note: "It is restored from the backup." };
  const [was, is = was] = [archive.body[typeField], resource.after?.get(typeField)];
  if (was !== is)
    yield refuse({ field: typeField, message: `The backup holds one of the type "${was}", not "${is}".` });
  const found = resource.graph.query(fileChecksum(archive.file));
  if (!found || found.sha256 === archive.sha256) return;
  yield refuse({
    message: found.failure
      ? `Its archive cannot be read: ${found.failure}.`
      : `Its archive ${archive.file} is truncated or altered: the checksum differs.`,
    mend: "Copy the backup again, or use another.",
  });
}

interface Upload {
  readonly target?: string;
  /** Those that the servers spell `X-LXD-…` and `X-Incus-…`. */
  readonly headers?: Readonly<Record<string, string>>;
}

/** Imports an archive at an address of `importAddressOf`, in place of what a killed run left there. */
export async function importArchive(job: Job, file: string, at: Address, upload: Upload = {}): Promise<void> {
  const { client, api } = job;
  await awaitTasks(client, at.project, (task) => isAbout(task, at.name));
  if (await api.read(client, at)) await unlessMissing(client.write("DELETE", api.url(at)));
  await uploadArchive(job, file, at, upload);
}

/** Has the server make a resource from a file. */
export async function uploadArchive(
  job: Job,
  file: string,
  at: Address,
  { target = at.member, headers }: Upload = {},
): Promise<void> {
  const { client, api } = job;
  const prefix = client.server.flavor === "incus" ? "X-Incus-" : "X-LXD-";
  const named = Object.entries({ ...headers, name: at.name }).map(([name, value]) => [prefix + name, value]);
  const path = apiPath(api.collection(at), { project: at.project, target });
  const body = Readable.from(withPercent(job, file), { objectMode: false });
  await client.upload(path, body, { headers: Object.fromEntries(named) }).catch((cause: unknown) => {
    if (!(cause instanceof ServerError)) throw cause;
    throw new LxdcdkError(`Its archive could not be imported. ${cause.message}`, { cause });
  });
}

async function* withPercent(job: Job, file: string): AsyncGenerator<Buffer> {
  const { size } = await stat(file);
  let sent = 0;
  for await (const chunk of createReadStream(file, { highWaterMark: CHUNK_BYTES })) {
    sent += chunk.length;
    job.progress("uploading its archive", (100 * sent) / size);
    yield chunk;
  }
  job.progress("unpacking its archive");
}

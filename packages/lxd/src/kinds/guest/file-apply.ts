import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { Readable } from "node:stream";
import { asText, LxdcdkError } from "@lxdcdk/core/manifest";
import { type FilePermissions, ServerError, type Sftp, withSftp, writeFile } from "../../client/index.js";
import { SECRET } from "../../model/marker.js";
import { isNew } from "../draft.js";
import type { Job } from "../job.js";
import { planned } from "../procedures.js";
import { instanceOf } from "./define.js";
import {
  baselineFor,
  ensureDirectory,
  getsOtherDisk,
  outlivesRebuild,
  permissionsOver,
  predatesStack,
  wasThere,
} from "./place.js";

/** Gives a file's bytes, as often as they are needed. */
type Source = () => string | Readable;

export async function placeFile(job: Job): Promise<void> {
  const { draft } = job;
  const { declared, marker } = planned(draft);
  const path = draft.address.name;
  const source = draft.edits.some(({ id }) => id === "content") ? await sourceOf(job) : undefined;
  job.arrived();

  await withSftp(job.client, instanceOf(job), async (sftp) => {
    const existing = await sftp.stat(path);
    if (existing && existing.type !== "file" && existing.type !== "symlink") {
      throw new LxdcdkError(`${path} is a ${existing.type} in the guest.`);
    }
    const isOurs = existing?.type === "file" && (!isNew(draft) || outlivesRebuild(draft));
    const record = (): Promise<void> => job.commit(() => ({ baseline: baselineFor(predatesStack(draft, existing)) }));

    // The marker claims a file before it exists, and says "secret" for as long as the file may hold one.
    const recordsFirst = isNew(draft) || getsOtherDisk(draft) || marker.declared.content === SECRET;
    if (recordsFirst) await record();
    const permissions = permissionsOver(isOurs ? existing : undefined, declared);
    if (source && !(isOurs && declared.ignores("content"))) await replaceContent(job, sftp, source, permissions);
    else await sftp.setPermissions(path, permissions);
    if (!recordsFirst) await record();
  });
}

async function sourceOf(job: Job): Promise<Source> {
  const { asset, content = "" } = planned(job.draft).declared.resource.spec;
  if (typeof asset === "string") return () => Readable.from(verified(job.asset(asset), asset), { objectMode: false });
  const text = asText(await job.resolve(content));
  return () => text;
}

async function* verified(file: string, sha256: string): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) {
    hash.update(chunk);
    yield chunk;
  }
  if (hash.digest("hex") === sha256) return;
  throw new LxdcdkError({ message: `${file} has changed since it was synthesized.`, mend: "Synthesize again." });
}

/** Finishes the file where only root can see it, and then gives it its name, so that no reader sees a part of it. */
async function replaceContent(
  job: Job,
  sftp: Sftp,
  source: Source,
  permissions: Required<FilePermissions>,
): Promise<void> {
  const path = job.address.name;
  const { folder, file } = stagingFor(path);
  await ensureDirectory(sftp, posix.dirname(path));
  await clearStaging(sftp, path);
  await sftp.makeDirectory(folder);
  try {
    await sftp.setPermissions(folder, { mode: 0o700, uid: 0, gid: 0 });
    await writeFile(job.client, instanceOf(job), file, source());
    await sftp.setPermissions(file, permissions);
    await sftp.rename(file, path).catch(async (error: unknown) => {
      // Nothing can take the place of a file that is a mount point.
      if (!(error instanceof ServerError && error.reason.includes("busy"))) throw error;
      await sftp.setPermissions(path, permissions);
      await writeFile(job.client, instanceOf(job), path, source());
    });
  } catch (error) {
    // The first failure is the one to report, and the next write clears up again.
    await clearStaging(sftp, path).catch(() => undefined);
    throw error;
  }
  await clearStaging(sftp, path);
}

/** Beside the file, so on its file system, and always the same, so that what a killed deploy left is found. */
function stagingFor(path: string): { folder: string; file: string } {
  const tag = createHash("sha256").update(path).digest("hex").slice(0, 16);
  const folder = posix.join(posix.dirname(path), `.lxdcdk-${tag}`);
  return { folder, file: `${folder}/new` };
}

async function clearStaging(sftp: Sftp, path: string): Promise<void> {
  const { folder, file } = stagingFor(path);
  if ((await sftp.stat(folder))?.type !== "directory") return;
  await sftp.remove(file);
  await sftp.remove(folder, "directory");
}

export async function removeFile(job: Job): Promise<void> {
  if (wasThere(job.draft.live?.marker)) return;
  const path = job.address.name;
  await withSftp(job.client, instanceOf(job), async (sftp) => {
    await clearStaging(sftp, path);
    if ((await sftp.stat(path))?.type === "file") await sftp.remove(path);
  });
}

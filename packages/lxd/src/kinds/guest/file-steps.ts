import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { Readable } from "node:stream";
import { asText, inputsOf, LxdcdkError } from "@lxdcdk/core/manifest";
import { type FilePermissions, hasCode, type Sftp, writeFile } from "../../client/index.js";
import { checksum, SECRET } from "../../model/marker.js";
import type { Job } from "../../provider/job.js";
import { changedSincePlan } from "../../provider/recheck.js";
import { type Desired, type DesiredResource, isNew, type Resource } from "../../provider/resource.js";
import { instanceOf } from "./kind.js";
import {
  accessTo,
  adoptionNeeded,
  isAsWritten,
  isWrittenByDeploy,
  mayHoldData,
  recordOf,
  takenBy,
  wasThere,
} from "./ownership.js";
import { permissionsOver } from "./permissions.js";
import { baselineOver, ensureDirectory, type Place, withPlace } from "./place.js";
import { type Content, contentOf, type PathContents, type ReadOptions, versionOf } from "./reading.js";

/**
 * Options that read a file only if it is small, or its size allows it to be the wanted content, or the content that
 * lxdcdk last wrote.
 */
export function contentReadOptions({ live }: Resource, wanted?: Content): ReadOptions {
  return {
    sizes: [wanted && checksum(wanted.size), live?.marker?.declared.size].filter((size) => size !== undefined),
  };
}

/** Whether a write-once file is there already, and so stays as it is. */
export function isKept(resource: Resource, desired: Desired, place: Place): boolean {
  if (!desired.ignores("content") || !place.found?.entry) return false;
  return place.mount !== undefined || recordOf(resource, false) !== undefined || !cameWithImage(resource, place);
}

/** A file on the root disk that is older than its instance came with the image. A copy's came from the original. */
function cameWithImage(resource: Resource, { found }: Place): boolean {
  const instance = resource.graph.parentOf(resource);
  if (!instance || instance.desired?.manifest.options?.copyOf) return false;
  const createdAt = Math.floor(Date.parse(String(instance.live?.body.created_at)) / 1000);
  return isNew(instance) || (found?.entry?.modified ?? Infinity) < createdAt;
}

/** Whether writing the file replaces other content. `wanted` is absent where the plan cannot know it. */
export function replacesContent(
  resource: Resource,
  desired: Desired,
  place: Place,
  wanted: Content | undefined,
): boolean {
  const { entry, content } = place.found ?? {};
  if (!entry || isKept(resource, desired, place)) return false;
  return wanted === undefined || content?.sha256 !== wanted.sha256;
}

/** Whether the file is there, with content that lxdcdk is not known to have written. */
export function holdsOthersContent(resource: Resource, { found, mount }: Place): boolean {
  return found?.entry !== undefined && !isAsWritten(recordOf(resource, mount !== undefined), found);
}

/** The content to write. */
interface Source {
  readonly content: Content;
  /** Gives the bytes, as often as they are needed. */
  open(): string | Readable;
}

export async function placeFile(job: Job, resource: DesiredResource): Promise<void> {
  const { desired, marker } = resource;
  const path = resource.address.name;
  const planned = resource.edits.some(({ id }) => id === "content") ? await sourceOf(job, desired) : undefined;
  const options = planned && !desired.ignores("content") ? contentReadOptions(resource, planned.content) : {};

  await withPlace(job, options, async (place, sftp) => {
    const existing = place.found.entry;
    if (existing && existing.type !== "file" && existing.type !== "symlink") {
      throw new LxdcdkError(`${path} is a ${existing.type} in the guest.`);
    }
    const kept = isKept(resource, desired, place);
    const source = planned ?? (!existing && wasOutOfSight(resource) ? await sourceOf(job, desired) : undefined);
    if (!source && !kept && existing?.type !== "file") throw changedSincePlan(resource, "has been removed");
    refuseUnplannedLoss(job, desired, place, source);

    const { modified, ...baseline } = baselineOver(resource, place) ?? {};
    const record = (time: typeof modified): Promise<void> => {
      const recorded = { ...baseline, ...(time !== undefined && { modified: time }) };
      return job.commit(() => ({ baseline: Object.keys(recorded).length > 0 ? recorded : undefined }));
    };
    // The marker is written before a new file, and says "secret" for as long as the file may hold one.
    const hasRecord = recordOf(resource, place.mount !== undefined) !== undefined;
    const recordsFirst = isNew(resource) || !hasRecord || marker.declared.content === SECRET;
    if (recordsFirst) await record(modified);

    const permissions = permissionsOver(
      existing?.type === "file" && (hasRecord || kept) ? existing : undefined,
      desired,
      place.accounts,
    );
    let written = modified;
    if (source && !kept) {
      written = await replaceContent(
        job,
        sftp,
        source,
        permissions,
        place.mount !== undefined && needsTime(desired, source),
      );
    } else if (existing?.type === "file") await sftp.setPermissions(path, permissions);
    if (!recordsFirst || written !== modified) await record(written);
  });
}

/** Whether the plan could not look at the path, and so could not show that the file is missing. */
function wasOutOfSight(resource: Resource): boolean {
  const instance = resource.graph.parentOf(resource);
  const access = instance && accessTo(resource.address.name, instance);
  return access?.unreadable !== undefined || access?.isRestored === true;
}

/** Fails if the write would take or overwrite what lxdcdk did not write, and the plan neither showed that nor may do it. */
function refuseUnplannedLoss(
  job: Job,
  desired: Desired,
  place: Place & { found: PathContents },
  source: Source | undefined,
): void {
  const { resource } = job;
  const { found, mount } = place;
  const instance = resource.graph.parentOf(resource);
  if (job.mayAdopt || !instance) return;
  const replaces = source !== undefined && replacesContent(resource, desired, place, source.content);
  const taken = takenBy(resource, desired, { ...place, mount, replacesContent: replaces });
  if (taken) throw adoptionNeeded(resource, taken);

  const isOfThisDeploy = mount ? !mayHoldData(mount, instance) : isWrittenByDeploy(instance);
  // On a mount, consent covers only the content that was shown.
  const wasShown = mount ? resource.showsOverwrite === versionOf(found) : resource.showsOverwrite !== undefined;
  if (!replaces || wasShown || isOfThisDeploy || !holdsOthersContent(resource, place)) return;
  throw new LxdcdkError({
    message: `${resource.address.name} has content that lxdcdk did not write and that the plan did not show. It was left as it is.`,
    mend: "Plan again.",
  });
}

/** The marker's checksum does not identify content that is ignored, holds tokens or is too long to keep as text. */
function needsTime({ manifest: { spec }, ignores }: Desired, { content }: Source): boolean {
  const isInline = spec.asset === undefined;
  return ignores("content") || (isInline && (inputsOf(spec.content).length > 0 || content.text === undefined));
}

async function sourceOf(job: Job, desired: Desired): Promise<Source> {
  const { asset, size, content = "" } = desired.manifest.spec;
  if (typeof asset === "string") {
    const open = (): Readable =>
      Readable.from(verified(job.resource.graph.state.asset(asset), asset), { objectMode: false });
    return { content: { size: Number(size), sha256: asset }, open };
  }
  const text = asText(await job.resolve(content));
  return { content: contentOf(text), open: () => text };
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

/**
 * Finishes the file where only root can see it, and then gives it its name, so that no reader sees a part of it.
 * With `isTimed` it returns the file's modification time, which any later write changes.
 */
async function replaceContent(
  job: Job,
  sftp: Sftp,
  source: Source,
  permissions: Required<FilePermissions>,
  isTimed: boolean,
): Promise<number | undefined> {
  const path = job.address.name;
  const { folder, file } = stagingFor(path);
  await ensureDirectory(sftp, posix.dirname(path));
  await clearStaging(sftp, path);
  await sftp.makeDirectory(folder);
  let modified: number | undefined;
  try {
    await sftp.setPermissions(folder, { mode: 0o700, uid: 0, gid: 0 });
    await writeFile(job.client, instanceOf(job), file, source.open());
    await sftp.setPermissions(file, permissions);
    if (isTimed) modified = await backdate(sftp, file);
    await sftp.rename(file, path).catch(async (error: unknown) => {
      // Nothing can take the place of a file that is a mount point.
      if (!hasCode(error, "mount-point")) throw error;
      await sftp.setPermissions(path, permissions);
      await writeFile(job.client, instanceOf(job), path, source.open());
    });
  } catch (error) {
    // The first failure is the one to report, and the next write clears up again.
    await clearStaging(sftp, path).catch(() => undefined);
    throw error;
  }
  await clearStaging(sftp, path);
  return modified;
}

/** Times count in whole seconds, so a write by the guest in the same second would otherwise go unnoticed. */
async function backdate(sftp: Sftp, file: string): Promise<number | undefined> {
  const entry = await sftp.stat(file);
  if (entry) await sftp.setModified(file, entry.modified - 1);
  return entry && entry.modified - 1;
}

/**
 * The staging folder is beside the file, so on its file system. Its name is fixed, so a later deploy finds what is
 * left.
 */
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
  const { resource } = job;
  const record = resource.live?.marker;
  if (wasThere(record)) return;
  const path = job.address.name;
  await withPlace(job, contentReadOptions(resource), async ({ found, mount }, sftp) => {
    await clearStaging(sftp, path);
    if (found.entry?.type !== "file") return;
    if (isAsWritten(record, found) || (resource.showsOverwrite && !mount)) await sftp.remove(path);
    else throw changedSincePlan(resource, "has been changed in the guest");
  });
}

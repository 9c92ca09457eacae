import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { Readable } from "node:stream";
import { asText, inputsOf, LxdcdkError } from "@lxdcdk/core/manifest";
import { type FilePermissions, ServerError, type Sftp, writeFile } from "../../client/index.js";
import { SECRET } from "../../model/marker.js";
import { isNew } from "../draft.js";
import type { Job } from "../job.js";
import { planned } from "../procedures.js";
import { changedSincePlan } from "../recheck.js";
import { mayHoldData } from "./access.js";
import { type Content, contentOf } from "./content.js";
import { instanceOf } from "./define.js";
import { holdsOthersContent, isKept, lookForContent, replacesContent } from "./file-content.js";
import { adoptionNeeded, isAsWritten, isWrittenByDeploy, recordOf, takenBy, wasThere } from "./ownership.js";
import { baselineOver, ensureDirectory, type Place, permissionsOver, withPlace } from "./place.js";
import type { Sighting } from "./questions.js";

/** The content to write. */
interface Source {
  readonly content: Content;
  /** Gives the bytes, as often as they are needed. */
  open(): string | Readable;
}

export async function placeFile(job: Job): Promise<void> {
  const { draft } = job;
  const { declared, marker } = planned(draft);
  const path = draft.address.name;
  const source = draft.edits.some(({ id }) => id === "content") ? await sourceOf(job) : undefined;
  const look = source && !declared.ignores("content") ? lookForContent(draft, source.content) : {};
  job.arrived();

  await withPlace(job, look, async (place, sftp) => {
    const existing = place.sighting.entry;
    if (existing && existing.type !== "file" && existing.type !== "symlink") {
      throw new LxdcdkError(`${path} is a ${existing.type} in the guest.`);
    }
    const kept = isKept(draft, declared, place);
    if (!source && !kept && existing?.type !== "file") throw changedSincePlan(draft, "has been removed");
    refuseUnplannedLoss(job, place, source);

    const { modified, ...baseline } = baselineOver(draft, place) ?? {};
    const record = (time: typeof modified): Promise<void> => {
      const recorded = { ...baseline, ...(time !== undefined && { modified: time }) };
      return job.commit(() => ({ baseline: Object.keys(recorded).length > 0 ? recorded : undefined }));
    };
    // The marker claims a file before it exists, and says "secret" for as long as the file may hold one.
    const hasRecord = recordOf(draft, place.mount !== undefined) !== undefined;
    const recordsFirst = isNew(draft) || !hasRecord || marker.declared.content === SECRET;
    if (recordsFirst) await record(modified);

    const permissions = permissionsOver(
      existing?.type === "file" && (hasRecord || kept) ? existing : undefined,
      declared,
    );
    let written = modified;
    if (source && !kept) {
      written = await replaceContent(
        job,
        sftp,
        source,
        permissions,
        place.mount !== undefined && needsTime(job, source),
      );
    } else if (existing?.type === "file") await sftp.setPermissions(path, permissions);
    if (!recordsFirst || written !== modified) await record(written);
  });
}

/** Fails if the write would take or overwrite what lxdcdk did not write, and the plan neither showed that nor may do it. */
function refuseUnplannedLoss(job: Job, place: Place & { sighting: Sighting }, source: Source | undefined): void {
  const { draft } = job;
  const { declared } = planned(draft);
  const { sighting, mount } = place;
  const instance = draft.scene.parentOf(draft);
  if (job.mayAdopt || !instance) return;
  const replaces = source !== undefined && replacesContent(draft, declared, place, source.content);
  const taken = takenBy(draft, declared, { sighting, mount, replacesContent: replaces });
  if (taken) throw adoptionNeeded(draft, taken);

  const isOfThisDeploy = mount ? !mayHoldData(mount, instance) : isWrittenByDeploy(instance);
  if (!replaces || draft.showsOverwrite || isOfThisDeploy || !holdsOthersContent(draft, place)) return;
  throw new LxdcdkError({
    message: `${draft.address.name} has content that lxdcdk did not write and that the plan did not show. It was left as it is.`,
    mend: "Plan again.",
  });
}

/** The marker's fingerprint does not identify content that is ignored, holds tokens or is too long to keep as text. */
function needsTime({ draft }: Job, { content }: Source): boolean {
  const { resource, ignores } = planned(draft).declared;
  const isInline = resource.spec.asset === undefined;
  return ignores("content") || (isInline && (inputsOf(resource.spec.content).length > 0 || content.text === undefined));
}

async function sourceOf(job: Job): Promise<Source> {
  const { asset, size, content = "" } = planned(job.draft).declared.resource.spec;
  if (typeof asset === "string") {
    const open = (): Readable => Readable.from(verified(job.asset(asset), asset), { objectMode: false });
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
      if (!(error instanceof ServerError && error.reason.includes("busy"))) throw error;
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
  const { draft } = job;
  const record = draft.live?.marker;
  if (wasThere(record)) return;
  const path = job.address.name;
  await withPlace(job, lookForContent(draft), async ({ sighting, mount }, sftp) => {
    await clearStaging(sftp, path);
    if (sighting.entry?.type !== "file") return;
    if (isAsWritten(record, sighting) || (draft.showsOverwrite && !mount)) await sftp.remove(path);
    else throw changedSincePlan(draft, "has been changed in the guest");
  });
}

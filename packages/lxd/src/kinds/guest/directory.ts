import { LxdcdkError } from "@lxdcdk/core/manifest";
import { listDirectory, withSftp } from "../../client/index.js";
import { isNew } from "../draft.js";
import type { Job } from "../job.js";
import { planned } from "../procedures.js";
import { defineGuestKind, instanceOf } from "./define.js";
import { baselineFor, ensureDirectory, permissionsOver, predatesStack, reviewPlace, wasThere } from "./place.js";

export const guestDirectory = defineGuestKind({
  name: "guest-directory",
  noun: "directory",
  fields: ["mode", "uid", "gid"],
  review: (draft) =>
    reviewPlace(draft, () => ({ type: "directory", look: { followLink: true }, contentEdits: () => [] })),
  create: placeDirectory,
  replace: placeDirectory,
  update: placeDirectory,
  remove: removeIfEmpty,
});

function placeDirectory(job: Job): Promise<void> {
  const { draft } = job;
  const path = draft.address.name;
  const isFirst = draft.action === "create";
  job.arrived();
  return withSftp(job.client, instanceOf(job), async (sftp) => {
    const existing = await sftp.stat(path, { followLink: true });
    if (existing && existing.type !== "directory") throw new LxdcdkError(`${path} is a ${existing.type} in the guest.`);
    if (isFirst) await job.commit(() => ({ baseline: baselineFor(predatesStack(draft, existing)) }));
    await ensureDirectory(sftp, path);
    await sftp.setPermissions(path, permissionsOver(isNew(draft) ? undefined : existing, planned(draft).declared));
    if (!isFirst) await job.commit();
  });
}

/** What the guest has put in it is not the stack's to delete. */
async function removeIfEmpty(job: Job): Promise<void> {
  const [instance, path] = [instanceOf(job), job.address.name];
  if (wasThere(job.draft.live?.marker)) return;
  const names = await listDirectory(job.client, instance, path);
  if (names?.length === 0) await withSftp(job.client, instance, (sftp) => sftp.remove(path, "directory"));
  else if (names) job.progress("not empty, so it stays");
}

import { LxdcdkError } from "@lxdcdk/core/manifest";
import { listDirectory, withSftp } from "../../client/index.js";
import type { Job } from "../job.js";
import { planned } from "../procedures.js";
import { defineGuestKind, instanceOf } from "./define.js";
import { adoptionNeeded, recordOf, remountsOf, takenBy, wasThere } from "./ownership.js";
import { baselineOver, ensureDirectory, permissionsOver, reviewPlace, reviewRemoval, withPlace } from "./place.js";

const LOOK = { followLink: true };

export const guestDirectory = defineGuestKind({
  name: "guest-directory",
  noun: "directory",
  fields: ["mode", "uid", "gid"],
  review(draft) {
    reviewRemoval(draft);
    reviewPlace(draft, () => ({ type: "directory", look: LOOK, contentEdits: () => [], replacesContent: () => false }));
  },
  displacedBy: remountsOf,
  create: placeDirectory,
  replace: placeDirectory,
  update: placeDirectory,
  remove: removeIfEmpty,
});

function placeDirectory(job: Job): Promise<void> {
  const { draft } = job;
  const { declared } = planned(draft);
  const path = draft.address.name;
  job.arrived();
  return withPlace(job, LOOK, async (place, sftp) => {
    const { sighting, mount } = place;
    const existing = sighting.entry;
    if (existing && existing.type !== "directory") throw new LxdcdkError(`${path} is a ${existing.type} in the guest.`);
    const taken = takenBy(draft, declared, { sighting, mount, replacesContent: false });
    if (taken && !job.mayAdopt) throw adoptionNeeded(draft, taken);

    // The marker claims a directory before it exists.
    const record = (): Promise<void> => job.commit(() => ({ baseline: baselineOver(draft, place) }));
    const isFirst = !recordOf(draft, mount !== undefined);
    if (isFirst) await record();
    await ensureDirectory(sftp, path);
    await sftp.setPermissions(path, permissionsOver(existing, declared));
    if (!isFirst) await record();
  });
}

/** What the guest has put in it is not the stack's to delete. */
async function removeIfEmpty(job: Job): Promise<void> {
  const [instance, path] = [instanceOf(job), job.address.name];
  if (wasThere(job.draft.live?.marker) || !(await job.confirmParent())) return;
  const names = await listDirectory(job.client, instance, path);
  if (names?.length === 0) await withSftp(job.client, instance, (sftp) => sftp.remove(path, "directory"));
  else if (names) job.progress("not empty, so it stays");
}

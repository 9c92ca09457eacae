import { CATALOG } from "@lxdcdk/core/catalog";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { listDirectory, withSftp } from "../../client/index.js";
import type { Job } from "../../provider/job.js";
import type { DesiredResource } from "../../provider/resource.js";
import { guestKind, instanceOf } from "./kind.js";
import { adoptionNeeded, outlivesRestore, recordOf, remountsOf, takenBy, wasThere } from "./ownership.js";
import { permissionsOver } from "./permissions.js";
import { baselineOver, ensureDirectory, reviewPlace, reviewRemoval, withPlace } from "./place.js";
import type { ReadOptions } from "./reading.js";

const READ: ReadOptions = { followLink: true };

export const guestDirectory = guestKind(
  CATALOG["guest-directory"],
  {
    desired: [(resource) => reviewPlace(resource, { type: "directory", read: READ })],
    removed: [reviewRemoval],
    displacedBy: remountsOf,
    outlivesRestore,
  },
  (resource) => [(job) => placeDirectory(job, resource)],
  [removeIfEmpty],
);

function placeDirectory(job: Job, resource: DesiredResource): Promise<void> {
  const { desired } = resource;
  const path = resource.address.name;

  return withPlace(job, READ, async (place, sftp) => {
    const { found, mount } = place;
    const existing = found.entry;
    if (existing && existing.type !== "directory") throw new LxdcdkError(`${path} is a ${existing.type} in the guest.`);
    const taken = takenBy(resource, desired, { ...place, mount, replacesContent: false });
    if (taken && !job.mayAdopt) throw adoptionNeeded(resource, taken);

    // The marker is written first, so that a killed deploy leaves no directory without one.
    const record = (): Promise<void> => job.commit(() => ({ baseline: baselineOver(resource, place) }));
    const isFirst = !recordOf(resource, mount !== undefined);
    if (isFirst) await record();
    await ensureDirectory(sftp, path);
    await sftp.setPermissions(path, permissionsOver(existing, desired, place.accounts));
    if (!isFirst) await record();
  });
}

/** A directory that is not empty stays, since the stack does not own its contents. */
async function removeIfEmpty(job: Job): Promise<void> {
  const [instance, path] = [instanceOf(job), job.address.name];
  if (wasThere(job.resource.live?.marker) || !(await job.confirmParent())) return;
  const names = await listDirectory(job.client, instance, path);
  if (names?.length === 0) await withSftp(job.client, instance, (sftp) => sftp.remove(path, "directory"));
  else if (names) job.progress("not empty, so it stays");
}

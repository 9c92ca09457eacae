import { posix } from "node:path";
import type { Json } from "@lxdcdk/core/manifest";
import { type Entry, type FilePermissions, ServerError, type Sftp, withSftp } from "../../client/index.js";
import type { Marker } from "../../model/marker.js";
import { type Declared, type Draft, type Edit, isNew, isRunning } from "../draft.js";
import { type Device, expand } from "../instance/expanded.js";
import { expandedFieldsOf } from "../instance/recheck.js";
import { isUp, refOf } from "../instance/status.js";
import type { Job } from "../job.js";
import { changedSincePlan } from "../recheck.js";
import { accessTo, mayHoldData, mountOver, mountsOf, settingsOf } from "./access.js";
import { instanceOf, runsAfterwards } from "./define.js";
import { recordOf, takenBy, titleOfMount, wasThere } from "./ownership.js";
import { inspect, type Look, lookAt, type Sighting } from "./questions.js";

// What files and directories have in common.

/** What is at a path, and the disk that it lies on unless that is the root disk. */
export interface Place {
  /** Absent: the guest could not be read. */
  readonly sighting?: Sighting;
  readonly mount?: Device;
}

/** What sets the review of a file apart from that of a directory. */
export interface Comparison {
  readonly type: Entry["type"];
  readonly look: Look;
  /** The edits to what it holds. */
  contentEdits(place: Place): Edit[];
  /** Whether different content is there, and would be replaced. */
  replacesContent(place: Place): boolean;
}

const PERMISSIONS = ["mode", "uid", "gid"] as const;

function permissionsOf({ resource: { spec } }: Declared): Required<FilePermissions> {
  return { mode: Number.parseInt(String(spec.mode), 8), uid: Number(spec.uid), gid: Number(spec.gid) };
}

/** The declared permissions, but for those that are to be left as they are. */
export function permissionsOver(existing: Entry | undefined, declared: Declared): Required<FilePermissions> {
  const permissions = { ...permissionsOf(declared) };
  for (const id of PERMISSIONS) if (existing && declared.ignores(id)) permissions[id] = existing[id];
  return permissions;
}

/** The baseline of a file or directory once it is written over what `sighting` found. */
export function baselineOver(draft: Draft, { sighting, mount }: Place): Marker["baseline"] {
  const record = recordOf(draft, mount !== undefined);
  return record ? record.baseline : sighting?.entry && { existed: true };
}

/** What a plan can see at a path. `obstacle` says why it cannot. */
export function placeInPlan(draft: Draft, instance: Draft, look: Look): Place & { readonly obstacle?: string } {
  const path = draft.address.name;
  const { isFresh, mount, unreadable } = accessTo(path, instance);
  if (isFresh || !instance.live) return { mount, sighting: {} };
  if (unreadable) return { mount, obstacle: unreadable };
  const settings = settingsOf(instance, "after");
  const resolve = mountsOf(settings).length > 0;
  const sighting = draft.scene.world.ask(lookAt(refOf(instance.live.address), path, { ...look, resolve }));
  if (sighting?.failure !== undefined) return { mount, obstacle: sighting.failure };
  return { sighting, mount: mountOver(sighting?.realPath ?? path, settings) };
}

/** Calls `use` with what is at the job's path now. Does nothing if the instance has been deleted. */
export async function withPlace(
  job: Job,
  look: Look,
  use: (place: Place & { readonly sighting: Sighting }, sftp: Sftp) => Promise<void>,
): Promise<void> {
  const [live, planned] = [await job.confirmParent(), job.draft.scene.parentOf(job.draft)];
  if (!live || !planned) return;
  if (isUp(live) && !isRunning(planned) && !runsAfterwards(planned))
    throw changedSincePlan(planned, "has been started");
  const settings = expand([expandedFieldsOf(live)]);
  const [{ client }, instance, path] = [job, instanceOf(job), job.draft.address.name];
  await withSftp(client, instance, async (sftp) => {
    const sighting = await inspect({ client, instance, sftp }, path, {
      ...look,
      resolve: mountsOf(settings).length > 0,
    });
    const mount = mountOver(sighting.realPath ?? path, settings);
    // A stopped instance shows its root disk where a mount belongs.
    if (mount && !isUp(live)) throw changedSincePlan(planned, "has been stopped");
    await use({ sighting, mount }, sftp);
  });
}

export function reviewPlace(draft: Draft, compare: (declared: Declared) => Comparison): void {
  const { scene, declared, marker } = draft;
  const instance = scene.parentOf(draft);
  if (!instance || !declared || !marker) return;

  const path = draft.address.name;
  const { isFresh, unwritable } = accessTo(path, instance);
  const { type, look, contentEdits, replacesContent } = compare(declared);
  const { obstacle, ...seen } = placeInPlan(draft, instance, look);
  const place = isVacated(draft) ? { ...seen, sighting: {} } : seen;
  const { sighting, mount } = place;
  const found = sighting?.entry?.type;
  const record = recordOf(draft, mount !== undefined);
  if (declared.adopts && record) draft.marker = { ...marker, baseline: record.baseline };

  if (found && found !== type && found !== "symlink") {
    const mend = "Remove that first, or choose another path.";
    scene.refuse(draft, { field: "path", message: `${path} is a ${found} in the guest.`, mend });
  }
  const taken = sighting && takenBy(draft, declared, { sighting, mount, replacesContent: replacesContent(place) });
  if (taken) {
    draft.needsAdoption = true;
    draft.notes.push(taken);
  } else if (found && !record) draft.notes.push(`There is a ${found} at this path already, which this takes over.`);
  if (!isNew(draft) && isFresh) draft.notes.push("Another disk comes to be mounted here, so it is made again.");
  if (!record && mount && (isFresh || obstacle) && mayHoldData(mount, instance)) {
    draft.notes.push(
      `What ${titleOfMount(mount)} has at this path shows only in the deploy. Replacing it needs --adopt.`,
    );
  }
  if (!isNew(draft) && obstacle) {
    scene.notice(draft, { message: `${path} is not compared with the guest: ${obstacle}.` });
  }

  const permissions = permissionEdits(draft, declared, sighting ?? (record && !isNew(draft) ? undefined : {}));
  const cause = record ? {} : { cause: "code" as const };
  const impact = isRunning(instance) && !isNew(instance) ? "live" : "none";
  draft.edits = [...contentEdits(place), ...permissions].map((edit) => ({ ...edit, ...cause, impact }));
  if (unwritable && draft.edits.length > 0) {
    scene.refuse(draft, { message: `${path} cannot be written: ${unwritable}.`, mend: "Let the instance run." });
  }
}

/** A file gives way to a directory, or the other way round. */
function isVacated({ scene, address }: Draft): boolean {
  const kind = address.kind === "guest-file" ? "guest-directory" : "guest-file";
  const former = scene.find({ ...address, kind });
  return former?.action === "delete" && !wasThere(former.live?.marker);
}

function permissionEdits(draft: Draft, declared: Declared, sighting: Sighting | undefined): Edit[] {
  const inCode = draft.edits.filter(({ id }) => PERMISSIONS.some((permission) => permission === id));
  if (!sighting) return inCode;
  const entry = sighting.entry?.type === "symlink" ? undefined : sighting.entry;
  const wanted = permissionsOver(entry, declared);
  return PERMISSIONS.filter((id) => entry?.[id] !== wanted[id] || isNew(draft)).map((id) => {
    const shown = (value: number): Json => (id === "mode" ? value.toString(8).padStart(4, "0") : value);
    const before = entry && entry[id] !== wanted[id] ? shown(entry[id]) : undefined;
    const cause = isNew(draft) || inCode.some((edit) => edit.id === id) ? "code" : "drift";
    return { id, before, after: shown(wanted[id]), cause, impact: "none" };
  });
}

/** Gives the instance from which a file or directory that has left the code is to be removed, if it is. */
export function reviewRemoval(draft: Draft): Draft | undefined {
  const instance = draft.scene.parentOf(draft);
  if (draft.action !== "delete" || !draft.live || !instance || instance.action === "delete") return undefined;
  const path = draft.live.address.name;
  if (wasThere(draft.live.marker)) {
    draft.notes.push(`${path} was there before the stack declared it, so it stays as it is now.`);
    return undefined;
  }
  const { unwritable } = accessTo(path, instance);
  if (isRunning(instance)) draft.impact = "live";
  if (!unwritable) return instance;
  draft.scene.refuse(draft, { message: `${path} cannot be removed: ${unwritable}.`, mend: "Let the instance run." });
  return undefined;
}

const PARENT = { mode: 0o755, uid: 0, gid: 0 };

/** Makes a directory and those around it, where they are missing. */
export async function ensureDirectory(sftp: Sftp, path: string): Promise<void> {
  const isThere = async (): Promise<boolean> => (await sftp.stat(path, { followLink: true })) !== undefined;
  if (await isThere()) return;
  await ensureDirectory(sftp, posix.dirname(path));
  try {
    await sftp.makeDirectory(path);
  } catch (error) {
    // Another file of this deploy may have needed it at the same moment.
    if (error instanceof ServerError && (await isThere())) return;
    throw error;
  }
  await sftp.setPermissions(path, PARENT);
}

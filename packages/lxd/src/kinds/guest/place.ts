import { posix } from "node:path";
import type { Json } from "@lxdcdk/core/manifest";
import { type Entry, type FilePermissions, ServerError, type Sftp } from "../../client/index.js";
import type { Marker } from "../../model/marker.js";
import { type Declared, type Draft, type Edit, isNew, isRunning } from "../draft.js";
import { refOf } from "../instance/status.js";
import { accessTo } from "./access.js";
import { type Look, lookAt, type Sighting } from "./questions.js";

// What files and directories have in common.

/** What sets the review of one of them apart. */
export interface Comparison {
  readonly type: Entry["type"];
  readonly look: Look;
  /** The edits to what it holds. Without a sighting, the guest could not be read. */
  contentEdits(sighting: Sighting | undefined): Edit[];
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

/** Something was at the path before the stack put anything there, so the stack does not delete it. */
export function wasThere(marker: Marker | undefined): boolean {
  return marker?.baseline?.existed === true;
}

export function predatesStack(draft: Draft, existing: Entry | undefined): boolean {
  const isFirstSight = (draft.action === "create" && !outlivesRebuild(draft)) || getsOtherDisk(draft);
  return isFirstSight ? existing !== undefined : wasThere(draft.live?.marker);
}

/** What is at its path on that disk is not the stack's work. */
export function getsOtherDisk(draft: Draft): boolean {
  const instance = draft.scene.parentOf(draft);
  return instance !== undefined && accessTo(draft.address.name, instance).getsOtherDisk;
}

/** It is made again with its instance, but lies on a disk that stays. */
export function outlivesRebuild(draft: Draft): boolean {
  const instance = draft.action === "create" && draft.live && draft.scene.parentOf(draft);
  return instance ? accessTo(draft.address.name, instance).isOnMount : false;
}

export function baselineFor(existed: boolean): Marker["baseline"] {
  return existed ? { existed } : undefined;
}

export function reviewPlace(draft: Draft, compare: (declared: Declared) => Comparison): void {
  const { scene, declared } = draft;
  const instance = scene.parentOf(draft);
  if (!instance) return;
  if (draft.action === "delete") reviewRemoval(draft, instance);
  if (!declared) return;

  const path = draft.address.name;
  const { isFresh, unreadable, unwritable } = accessTo(path, instance);
  const { type, look, contentEdits } = compare(declared);
  const canLook = !isFresh && !unreadable && instance.live;
  const seen = canLook ? scene.world.ask(lookAt(refOf(canLook.address), path, look)) : undefined;
  const obstacle = unreadable ?? seen?.failure;
  const sighting = isFresh || isVacated(draft) ? {} : obstacle ? undefined : seen;
  const found = sighting?.entry?.type;

  if (found && found !== type && found !== "symlink") {
    const mend = "Remove that first, or choose another path.";
    scene.refuse(draft, { field: "path", message: `${path} is a ${found} in the guest.`, mend });
  }
  if (draft.action === "create" && found)
    draft.notes.push(`There is a ${found} at this path already, which this takes over.`);
  if (!isNew(draft) && isFresh) {
    draft.notes.push("Another disk comes to be mounted here, so it is made again, over any that is there.");
  }
  if (!isNew(draft) && !isFresh && obstacle) {
    scene.notice(draft, { message: `${path} is not compared with the guest: ${obstacle}.` });
  }

  const content = contentEdits(sighting);
  const permissions = permissionEdits(draft, declared, sighting);
  const cause = isFresh ? { cause: "code" as const } : {};
  const impact = isRunning(instance) && !isNew(instance) ? "live" : "none";
  draft.edits = [...content, ...permissions].map((edit) => ({ ...edit, ...cause, impact }));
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
  const wanted = permissionsOver(isNew(draft) ? undefined : entry, declared);
  return PERMISSIONS.filter((id) => entry?.[id] !== wanted[id] || isNew(draft)).map((id) => {
    const shown = (value: number): Json => (id === "mode" ? value.toString(8).padStart(4, "0") : value);
    const before = entry && entry[id] !== wanted[id] ? shown(entry[id]) : undefined;
    const cause = isNew(draft) || inCode.some((edit) => edit.id === id) ? "code" : "drift";
    return { id, before, after: shown(wanted[id]), cause, impact: "none" };
  });
}

function reviewRemoval(draft: Draft, instance: Draft): void {
  if (!draft.live || instance.action === "delete") return;
  const path = draft.live.address.name;
  if (wasThere(draft.live.marker)) {
    draft.notes.push(`${path} was there before the stack declared it, so it stays as it is now.`);
    return;
  }
  const { unwritable } = accessTo(path, instance);
  if (isRunning(instance)) draft.impact = "live";
  if (unwritable) {
    draft.scene.refuse(draft, { message: `${path} cannot be removed: ${unwritable}.`, mend: "Let the instance run." });
  }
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

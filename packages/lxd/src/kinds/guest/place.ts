import { posix } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { FileHost } from "../../client/index.js";
import { type Entry, ServerError, type Sftp, withSftp } from "../../client/index.js";
import { type Device, expand, expandedFieldsOf } from "../../model/devices.js";
import type { Live } from "../../model/live.js";
import type { Marker } from "../../model/marker.js";
import { isImportName } from "../../provider/archives.js";
import type { Job } from "../../provider/job.js";
import { type Proposal, type Proposals, refuse } from "../../provider/proposal.js";
import { changedSincePlan } from "../../provider/recheck.js";
import {
  type DesiredResource,
  type Edit,
  isNew,
  isRunning,
  isServing,
  type Resource,
  runsAfterwards,
} from "../../provider/resource.js";
import { isUp, refOf } from "../instance/state.js";
import { impactOn } from "./kind.js";
import {
  accessTo,
  diskAt,
  isWrittenByDeploy,
  mayHoldData,
  mergedSettingsOf,
  mountsOf,
  recordOf,
  takenBy,
  titleOfMount,
  wasThere,
} from "./ownership.js";
import {
  type Accounts,
  accountsQuery,
  missingAccounts,
  namesAccounts,
  permissionEdits,
  permissionEditsInCode,
  readAccounts,
} from "./permissions.js";
import { type PathContents, pathQuery, type ReadOptions, readPath } from "./reading.js";

// What files and directories have in common.

/** What is at a path, and the disk that it lies on unless that is the root disk. */
export interface Place {
  /** Absent: the guest could not be read. */
  readonly found?: PathContents;
  readonly mount?: Device;
  /** Present where an owner or a group is given by name, and the guest could be read. */
  readonly accounts?: Accounts;
}

/** What sets the review of a file apart from that of a directory. */
interface PlaceReview {
  readonly type: Entry["type"];
  readonly read: ReadOptions;
  /** Proposes the edit to the content, if it needs one. */
  compareContent?(place: Place): Pick<Proposal, "edits" | "showsOverwrite">;
  /** Whether different content is there, and would be replaced. */
  replacesContent?(place: Place): boolean;
}

/** The baseline of a file or directory once it is written over what was found. */
export function baselineOver(resource: Resource, { found, mount }: Place): Marker["baseline"] {
  const record = recordOf(resource, mount !== undefined);
  return record ? record.baseline : found?.entry && { existed: true };
}

/** What a plan can see at a path. `obstacle` says why it cannot. */
export function placeInPlan(
  resource: Resource,
  instance: Resource,
  options: ReadOptions,
): Place & { readonly obstacle?: string } {
  const path = resource.address.name;
  const { isFresh, isRestored, mount, unreadable } = accessTo(path, instance);
  if (isRestored && !isFresh) return { mount, obstacle: "its disk has not been restored yet" };
  if (isFresh || !instance.live) return { mount, found: {} };
  if (unreadable) return { mount, obstacle: unreadable };
  // A read would leave the disk mounted under this name, and the server then fails every later import to it.
  if (isImportName(instance.live.address.name)) return { mount, obstacle: "its restore has not finished" };
  const settings = mergedSettingsOf(instance, "after");
  const resolve = mountsOf(settings).length > 0;
  const found = resource.graph.query(
    pathQuery(hostOf(instance.live), path, { ...options, resolve, canRun: isServing(instance.live) }),
  );
  if (found?.failure !== undefined) return { mount, obstacle: found.failure };
  const isNamed = resource.desired && namesAccounts(resource.desired) && !isNew(instance);
  const accounts = isNamed ? resource.graph.query(accountsQuery(refOf(instance.live.address))) : undefined;
  return { found, mount: diskAt(found?.realPath ?? path, instance, settings), accounts };
}

function hostOf({ address, body }: Live): FileHost {
  const stored = address.pool && body.config?.["volatile.idmap.last"];
  const ranges: { Isuid: boolean; Isgid: boolean; Nsid: number; Hostid: number }[] = JSON.parse(stored || "[]") ?? [];
  const [uid, gid] = (["Isuid", "Isgid"] as const).map(
    (type) => ranges.find((it) => it[type] && it.Nsid === 0)?.Hostid,
  );
  return { ...refOf(address), ...(uid && gid && { shift: { uid, gid } }) };
}

/** Calls `use` with what is at the job's path now. Does nothing if the instance has been deleted. */
export async function withPlace(
  job: Job,
  options: ReadOptions,
  use: (place: Place & { readonly found: PathContents }, sftp: Sftp) => Promise<void>,
): Promise<void> {
  const [live, planned] = [await job.confirmParent(), job.resource.graph.parentOf(job.resource)];
  if (!live || !planned) return;
  if (planned.kind.power && isUp(live) && !isRunning(planned) && !runsAfterwards(planned))
    throw changedSincePlan(planned, "has been started");
  const settings = expand([expandedFieldsOf(live.body)]);
  const [{ client }, instance, path] = [job, hostOf(live), job.resource.address.name];
  const { desired } = job.resource;
  const accounts = desired && namesAccounts(desired) ? await readAccounts(client, instance) : undefined;
  const missing = desired && accounts ? missingAccounts(desired, accounts) : [];
  if (missing.length > 0) throw new LxdcdkError(missing);
  await withSftp(client, instance, async (sftp) => {
    const found = await readPath({ client, instance, sftp }, path, {
      ...options,
      resolve: mountsOf(settings).length > 0,
      canRun: isServing(live),
    });
    const mount = diskAt(found.realPath ?? path, planned, settings);
    // A stopped instance shows its root disk where a mount belongs.
    if (mount && !isUp(live)) throw changedSincePlan(planned, "has been stopped");
    await use({ found, mount, accounts }, sftp);
  });
}

export function* reviewPlace(resource: DesiredResource, review: PlaceReview): Proposals {
  const { graph, desired } = resource;
  const instance = graph.parentOf(resource);
  if (!instance) return;
  const path = resource.address.name;
  const { isFresh, isRestored, unwritable } = accessTo(path, instance);
  const { obstacle, ...seen } = placeInPlan(resource, instance, review.read);
  const place = isVacated(resource) ? { ...seen, found: {} } : seen;
  const { found, mount, accounts } = place;
  const type = found?.entry?.type;
  const record = recordOf(resource, mount !== undefined);
  if (desired.adopts && record) yield { marker: { baseline: record.baseline } };
  if (type && type !== review.type && type !== "symlink") {
    yield refuse({
      field: "path",
      message: `${path} is a ${type} in the guest.`,
      mend: "Remove that first, or choose another path.",
    });
  }

  const replacesContent = review.replacesContent?.(place) ?? false;
  const taken = found && takenBy(resource, desired, { found, mount, accounts, replacesContent });
  if (taken) yield { needsAdoption: true, note: taken };
  else if (type && !record) yield { note: `There is a ${type} at this path already, which this takes over.` };
  if (!isNew(resource) && isFresh) yield { note: "Another disk comes to be mounted here, so it is made again." };
  if (!record && mount && (isFresh || obstacle) && mayHoldData(mount, instance)) {
    yield {
      note: `What ${titleOfMount(mount)} has at this path shows only in the deploy. Replacing it needs --adopt.`,
    };
  }
  if (!isNew(resource) && obstacle && !isRestored)
    yield { uncompared: { message: `${path} is not compared with the guest: ${obstacle}.` } };

  const content = review.compareContent?.(place) ?? {};
  const permissions =
    !found && record && !isNew(resource)
      ? permissionEditsInCode(resource)
      : permissionEdits(resource, desired, type === "symlink" ? undefined : found?.entry, accounts);
  if (accounts && !isWrittenByDeploy(instance)) yield* missingAccounts(desired, accounts).map(refuse);
  const edits = [...(content.edits ?? []), ...permissions].map(
    (edit): Edit => ({ ...edit, cause: record ? edit.cause : "code", impact: impactOn(instance) }),
  );
  yield { ...content, edits };
  if (unwritable && edits.length > 0) {
    yield refuse({ message: `${path} cannot be written: ${unwritable}.`, mend: "Let the instance run." });
  }
}

/** Whether this plan first deletes a file where a directory is to be, or the other way round. */
function isVacated({ graph, address }: Resource): boolean {
  const kind = address.kind === "guest-file" ? "guest-directory" : "guest-file";
  const former = graph.find({ ...address, kind });
  return former?.action === "delete" && !wasThere(former.live?.marker);
}

/** `reviewContent` may decide that the path stays. It is called only if the path can be removed. */
export function* reviewRemoval(resource: Resource, reviewContent?: (instance: Resource) => Proposal): Proposals {
  const instance = resource.graph.parentOf(resource);
  if (resource.action !== "delete" || !resource.live || !instance || instance.action === "delete") return;
  const path = resource.live.address.name;
  if (wasThere(resource.live.marker)) {
    return yield { note: `${path} was there before the stack declared it, so it stays as it is now.` };
  }
  const { unwritable } = accessTo(path, instance);
  if (unwritable)
    return yield refuse({ message: `${path} cannot be removed: ${unwritable}.`, mend: "Let the instance run." });
  const content = reviewContent?.(instance) ?? {};
  yield { ...content, impact: isRunning(instance) && content.action !== "release" ? "live" : "none" };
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

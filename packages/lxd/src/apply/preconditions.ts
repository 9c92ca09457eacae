import { isDeepStrictEqual } from "node:util";
import { type Draft, isWiped, titleOf } from "../kinds/draft.js";
import { KINDS } from "../kinds/index.js";
import type { Job } from "../kinds/job.js";
import { changedSincePlan, finderAmong, listedAt } from "../kinds/recheck.js";
import type { Live } from "../model/live.js";
import { isMarkerKey, MARKER_KEY, sameOwner } from "../model/marker.js";

// What a plan assumes of every kind of resource, checked just before a write. Each kind's `recheck` adds its own.

/** `mayLackMarker`: at this point of the change, the resource has none. */
export function refuseOtherOwner(draft: Draft, { marker }: Live, mayLackMarker: boolean): void {
  const owners = draft.action === "create" ? [draft.live?.marker, draft.marker].filter(Boolean) : ownersOf(draft);
  if (owners.some((owner) => sameOwner(marker, owner)) || (!marker && mayLackMarker)) return;
  throw changedSincePlan(draft, draft.live || marker ? "has got another owner" : "has been made by someone else");
}

function ownersOf({ live, marker }: Draft): Live["marker"][] {
  return marker ? [live?.marker, marker] : [live?.marker];
}

function creationTimeOf({ body }: Live): unknown {
  return body.created_at ?? body.taken_at;
}

/** Fails if the resource was deleted, and another was made under its name. */
export function refuseSuccessor(draft: Draft, live: Live): void {
  const [planned, actual] = [draft.live && creationTimeOf(draft.live), creationTimeOf(live)];
  if (planned && actual !== planned) throw changedSincePlan(draft, "has been made again");
}

/** Another deploy may have protected the resource, which this one must neither ignore nor undo. */
export function refuseOtherLifecycle(draft: Draft, { marker }: Live): void {
  const expected = isWiped(draft) ? [draft.live?.marker] : [draft.live?.marker, draft.marker];
  const isExpected = expected.some((each) => isDeepStrictEqual(settingsOf(each), settingsOf(marker)));
  if (!isExpected && (marker || isWiped(draft))) throw changedSincePlan(draft, "has got other lifecycle settings");
}

function settingsOf(marker: Live["marker"]): object {
  return Object.fromEntries(Object.entries(marker?.lifecycle ?? {}).filter(([, value]) => value !== undefined));
}

/** A resource that is no longer at its address may be under another, and must not be reported as deleted. */
export async function refuseIfRenamed(job: Job, draft: Draft): Promise<void> {
  const { live: planned, kind } = draft;
  if (!planned || planned.gone || !kind.list) return;
  const plannedAs = finderAmong(draft.scene.all(kind.name));
  const markerText = ({ body }: Live): string | undefined => body.config?.[MARKER_KEY];
  const createdAt = creationTimeOf(planned);
  const isSame = (live: Live): boolean =>
    kind.markerHost
      ? Date.parse(String(createdAt)) > 0 && creationTimeOf(live) === createdAt
      : markerText(planned) !== undefined && markerText(live) === markerText(planned);
  const listed = (await job.observe()).all(kind.name);
  const moved = listed.find((each) => each.live && !each.live.gone && !plannedAs(each) && isSame(each.live));
  if (!moved) return;
  const isRenamed = moved.address.name !== planned.address.name;
  throw changedSincePlan(draft, isRenamed ? `has been renamed to "${moved.address.name}"` : "has been moved");
}

/** The server deletes what lives in a resource along with it, and asks no questions. */
export async function refuseNewDependents(job: Job, live: Live): Promise<void> {
  const { draft } = job;
  if (!(await mayHaveDependents(job, live))) return;
  const scene = await job.observe();
  const listed = listedAt(scene, job.address);
  const plannedAs = finderAmong(draft.scene.users(draft));
  for (const user of listed ? scene.users(listed) : []) {
    if (!user.live || user.live.gone || user.kind.isIncidental(user.live)) continue;
    const planned = plannedAs(user);
    const isInside = scene.parentOf(user) === listed;
    // One that the plan deletes has gone by now, so this is another.
    if (!planned || (isInside && planned.action === "delete")) {
      throw changedSincePlan(user, `has come to ${isInside ? "be in" : "use"} the ${titleOf(draft)}`);
    }
    if (isInside) refuseOtherLifecycle(planned, user.live);
  }
}

/** Spares most deletes a listing of the server, which itself refuses to delete what is in use. */
async function mayHaveDependents({ draft, client, address }: Job, live: Live): Promise<boolean> {
  const { kind } = draft;
  if (!kind.restoreCommand) {
    return kind.scope === "server" || [...KINDS.values()].some(({ parentKind }) => parentKind === kind.name);
  }
  const isNewMarker = ([key, text]: [string, string]): boolean =>
    key !== MARKER_KEY && isMarkerKey(key) && text !== draft.live?.body.config?.[key];
  if (Object.entries(live.body.config ?? {}).some(isNewMarker)) return true;
  return !live.gone && Boolean((await client.find<string[] | null>(kind.url(address, "snapshots")))?.length);
}

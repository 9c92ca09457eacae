import { isDeepStrictEqual } from "node:util";
import { unlessCode } from "../client/index.js";
import { type Address, keyOf } from "../model/address.js";
import type { Live } from "../model/live.js";
import { isMarkerKey, MARKER_KEY, sameOwner } from "../model/marker.js";
import { type Job, recently } from "../provider/job.js";
import { apiOf, isImplicit } from "../provider/kind.js";
import { addressesRecordedIn, ledgerIn } from "../provider/markers.js";
import { changedSincePlan, finderAmong, listedAt } from "../provider/recheck.js";
import { isWiped, type Resource, titleOf } from "../provider/resource.js";

// What a plan assumes of every kind of resource, checked just before a write. A kind's `recheck` adds its own.

/** `mayLackMarker`: at this point of the change, the resource has none. */
export function refuseOtherOwner(resource: Resource, { marker }: Live, mayLackMarker: boolean): void {
  const owners =
    resource.action === "create" ? [resource.live?.marker, resource.marker].filter(Boolean) : ownersOf(resource);
  if (owners.some((owner) => sameOwner(marker, owner)) || (!marker && mayLackMarker)) return;
  throw changedSincePlan(resource, resource.live || marker ? "has got another owner" : "has been made by someone else");
}

function ownersOf({ live, marker }: Resource): Live["marker"][] {
  return marker ? [live?.marker, marker] : [live?.marker];
}

function creationTimeOf({ body }: Live): unknown {
  return body.created_at ?? body.taken_at;
}

/** Fails if the resource was deleted, and another was made under its name. */
export function refuseRecreated(resource: Resource, live: Live): void {
  const [planned, actual] = [resource.live && creationTimeOf(resource.live), creationTimeOf(live)];
  if (planned && actual !== planned) throw changedSincePlan(resource, "has been made again");
}

/** Another deploy may have protected the resource, which this one must neither ignore nor undo. */
export function refuseOtherLifecycle(resource: Resource, { marker }: Live): void {
  const expected = isWiped(resource) ? [resource.live?.marker] : [resource.live?.marker, resource.marker];
  const isExpected = expected.some((each) => isDeepStrictEqual(settingsOf(each), settingsOf(marker)));
  if (!isExpected && (marker || isWiped(resource)))
    throw changedSincePlan(resource, "has got other lifecycle settings");
}

function settingsOf(marker: Live["marker"]): object {
  return Object.fromEntries(Object.entries(marker?.lifecycle ?? {}).filter(([, value]) => value !== undefined));
}

/** A resource that is no longer at its address may be under another, and must not be reported as deleted. */
export async function refuseIfRenamed(job: Job, resource: Resource): Promise<void> {
  const { live: planned, kind } = resource;
  if (!planned || planned.gone || !kind.api) return;
  const plannedAs = finderAmong(resource.graph.all(kind.name));
  const markerText = ({ body }: Live): string | undefined => body.config?.[MARKER_KEY];
  const createdAt = creationTimeOf(planned);
  const isSame = (live: Live): boolean =>
    kind.facts.markerHost
      ? Date.parse(String(createdAt)) > 0 && creationTimeOf(live) === createdAt
      : markerText(planned) !== undefined && markerText(live) === markerText(planned);
  const listed = (await job.observe()).all(kind.name);
  const moved = listed.find((each) => each.live && !each.live.gone && !plannedAs(each) && isSame(each.live));
  if (!moved) return;
  const isRenamed = moved.address.name !== planned.address.name;
  throw changedSincePlan(resource, isRenamed ? `has been renamed to "${moved.address.name}"` : "has been moved");
}

/**
 * The server deletes what lives in a resource along with it, without a warning. `inLedger` is the result of
 * `recordedInLedger`.
 */
export async function refuseNewDependents(job: Job, live: Live, inLedger: readonly Address[]): Promise<void> {
  const { resource } = job;
  if (!mayHaveDependents(job, live, inLedger)) return;
  const graph = await job.observe();
  const listed = listedAt(graph, job.address);
  const plannedAs = finderAmong(resource.graph.users(resource));
  for (const user of listed ? graph.users(listed) : []) {
    if (!user.live || user.live.gone || isImplicit(user.kind, user.live)) continue;
    const planned = plannedAs(user);
    const isInside = graph.parentOf(user) === listed;
    // One that the plan deletes has gone by now, so this is another.
    if (!planned || (isInside && planned.action === "delete")) {
      throw changedSincePlan(user, `has come to ${isInside ? "be in" : "use"} the ${titleOf(resource)}`);
    }
    if (isInside) refuseOtherLifecycle(planned, user.live);
  }
}

/** Spares most deletes a listing of the server, which itself refuses to delete what is in use. */
function mayHaveDependents({ resource, address }: Job, live: Live, inLedger: readonly Address[]): boolean {
  const { kind } = resource;
  if (!kind.snapshots) {
    return (
      kind.facts.scope === "server" || resource.graph.kinds.all.some(({ facts }) => facts.parentKind === kind.name)
    );
  }
  const isNewMarker = ([key, text]: [string, string]): boolean =>
    key !== MARKER_KEY && isMarkerKey(key) && text !== resource.live?.body.config?.[key];
  if (Object.entries(live.body.config ?? {}).some(isNewMarker)) return true;
  // A listing shows a parent's snapshots only if a stack owns one of them.
  return !live.gone && inLedger.some(({ parent }) => parent === address.name);
}

/** What the stacks own in the project of a resource that can have snapshots. Deletes share the read. */
export async function recordedInLedger(job: Job): Promise<Address[]> {
  if (!job.resource.kind.snapshots) return [];
  const ledger = ledgerIn(job.address.project);
  const api = apiOf(job.resource.graph.kinds.get(ledger.kind));
  return recently(job, keyOf(ledger), async () => {
    const stored = await unlessCode(api.read(job.client, ledger), "forbidden");
    return addressesRecordedIn(stored?.value ?? {});
  });
}

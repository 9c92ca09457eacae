import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../model/collections.js";
import { isWorse } from "../model/impact.js";
import type { ServerState } from "../model/live.js";
import { formatMarker, isMarkerKey, MARKER_KEY, markersAgree } from "../model/marker.js";
import type { Registry } from "../provider/kind.js";
import { isNew, type Resource } from "../provider/resource.js";
import type { PlanRequest } from "./context.js";
import type { Program } from "./planner.js";
import { digestOf } from "./saved.js";
import type { Change, FieldChange } from "./types.js";

// A plan is approved before its run has the lease. This tells what has happened since, and whether the approval holds.

/** Only deploys write markers. `removed` may also be a delete by hand. */
export type MarkerChange = "written" | "removed" | "none";

export function markerChangeBetween(then: PlanRequest, now: PlanRequest): MarkerChange {
  const [old, current] = [markersOf(then), markersOf(now)];
  if ([...current].some((text) => !old.has(text))) return "written";
  return current.size < old.size ? "removed" : "none";
}

/** The stored markers of the selected stacks, also those that a rename or a copy by hand has put out of place. */
function markersOf({ stacks, kinds }: PlanRequest): Set<string> {
  const selected = groupBy(
    stacks.filter(({ selected }) => selected),
    ({ state }) => state,
  );
  return new Set(
    [...selected].flatMap(([state, group]) => {
      const names = group.map(({ manifest }) => `"stack":${JSON.stringify(manifest.name)}`);
      return storedMarkersOn(state, kinds).filter((text) => names.some((name) => text.includes(name)));
    }),
  );
}

function storedMarkersOn({ resources }: ServerState, kinds: Registry): string[] {
  return resources.flatMap(({ body, marker, address }) => {
    const own = Object.entries(body.config ?? {}).flatMap(([key, text]) => (isMarkerKey(key) ? text : []));
    return marker && kinds.get(address.kind).facts.markerHost === "ledger" ? formatMarker(marker) : own;
  });
}

interface Planned {
  readonly resource: Resource;
  readonly change: Change;
}

function changesOf({ tasks }: Program): Planned[] {
  return tasks.flatMap(({ resource, change }) => (change ? { resource, change } : []));
}

/** The changes that another run could have made, and left every marker as it was, such as a restart. */
export function tracelessChangesOf(program: Program): Planned[] {
  return changesOf(program).filter(({ resource: { live, marker } }) =>
    markersAgree(live?.marker, marker && { ...marker, turn: undefined }),
  );
}

/** Whether someone has made such a change since: it is no longer needed, or what was to be rebuilt has started anew. */
export function isPartlyDone(approved: Program, next: Program): boolean {
  const byPath = new Map(changesOf(next).map((now) => [now.change.path, now]));
  return tracelessChangesOf(approved).some((then) => {
    const now = byPath.get(then.change.path);
    return !now || mayBeRebuilt(now, then);
  });
}

function mayBeRebuilt({ resource }: Planned, then: Planned): boolean {
  return (
    resource.desired?.mustReplace === true && resource.live?.body.last_used_at !== then.resource.live?.body.last_used_at
  );
}

/**
 * Whether `next` does nothing that `approved` did not show. After another deploy, a change may start from another
 * value, or be what is left of the approved one. Otherwise it must be the same.
 */
export function covers(approved: Program, next: Program, markers: MarkerChange): boolean {
  const shown = changesOf(approved);
  const byPath = groupBy(shown, ({ change }) => change.path);
  const isCoveredBy = (now: Planned, then: Planned): boolean =>
    isNoRiskier(now, then) &&
    !mayBeRebuilt(now, then) &&
    (markers === "written"
      ? leadsToSameEnd(now, then)
      : digestOf(now.resource, now.change) === digestOf(then.resource, then.change));
  // The server may finish a killed run's import only after the plan. What that leaves holds no data of its own.
  const discardsTrial = ({ resource: { live }, change }: Planned): boolean =>
    change.action === "delete" && live?.gone === true && live.marker?.unfinished?.trial === true;
  const allCovered = changesOf(next).every(
    (now) => discardsTrial(now) || byPath.get(now.change.path)?.some((then) => isCoveredBy(now, then)),
  );
  // A resource that was renamed by hand has dropped out of the plan, though nothing was done to it.
  const outOfPlace = new Set(next.resources.map(({ live }) => live && !live.marker && live.body.config?.[MARKER_KEY]));
  const isLost = ({ resource: { live } }: Planned): boolean =>
    live?.marker !== undefined && outOfPlace.has(live.body.config?.[MARKER_KEY] ?? "");
  return allCovered && !shown.some(isLost);
}

function isNoRiskier({ resource, change }: Planned, then: Planned): boolean {
  return (
    change.needs.every((kind) => then.change.needs.includes(kind)) &&
    (!change.liftsProtection || then.change.liftsProtection === true) &&
    [undefined, then.resource.showsOverwrite].includes(resource.showsOverwrite)
  );
}

function leadsToSameEnd({ resource, change }: Planned, then: Planned): boolean {
  const { kind, project, pool, parent, name, action, impact, fields, reaches } = change;
  const isShown = (field: FieldChange): boolean =>
    then.change.fields.some(
      ({ path, before, after, deferred }) =>
        isDeepStrictEqual(path, field.path) &&
        (deferred || isDeepStrictEqual(after, field.after)) &&
        (field.cause === "code" || isDeepStrictEqual(before, field.before)),
    );
  const isSameResource = resource.live?.body.created_at === then.resource.live?.body.created_at;
  // The other deploy has made what this one was to make, so some impact on it comes with what is left.
  const isRest = action === "update" && isNew(then.resource) && !isWorse(impact, "next-boot");
  return (
    isDeepStrictEqual({ ...then.change, kind, project, pool, parent, name }, then.change) &&
    (isRest ||
      (isSameResource && [then.change.action, "update"].includes(action) && !isWorse(impact, then.change.impact))) &&
    fields.every(isShown) &&
    reaches.every((reach) =>
      then.change.reaches.some((each) => each.name === reach.name && each.project === reach.project),
    )
  );
}

import { deviceOf } from "../model/fields.js";
import { isKept } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import { type Draft, requireAction } from "./draft.js";
import { keptFor } from "./restoration.js";

// An instance that a rebuild kept is in no app's code. It stays for as long as the instance that took its place is.

/** For each kept instance, the desired one that has its construct path. */
export function successorsOfKept(context: PlanContext): Map<Draft, Draft> {
  if (!context.resources.some(isKept)) return new Map();
  const instances = [...context.desired.values()].filter(({ kind }) => kind.power);
  return new Map(
    instances.flatMap((it) => (it.desired ? keptFor(it, it.desired) : []).map((kept) => [kept, it] as const)),
  );
}

/** One instance is kept for each construct path. All desired resources have been planned. */
export function planKept(context: PlanContext, successors: ReadonlyMap<Draft, Draft>): void {
  const hasNewer = new Set<Draft>();
  for (const [kept, successor] of successors) {
    const { live, before, marker } = kept;
    const path = successor.desired?.manifest.path;
    if (!live || !marker || path === undefined) continue;
    if (successor.restoration?.kept === kept) {
      kept.after = undefined;
      continue;
    }
    const isSuperseded = successor.keepsOld ? !context.request.sparesKept : hasNewer.has(successor) && successor.before;
    hasNewer.add(successor);
    if (!kept.selected) continue;
    if (isSuperseded && !marker.unfinished) {
      requireAction(kept, "delete");
      Object.assign(kept, { after: undefined, marker: undefined, impact: "data-loss" });
      kept.notes.push("An earlier rebuild kept it, and only the newest is kept. Its snapshots go with it.");
      kept.waitsFor.push({ resource: successor, isOptional: true });
    } else if (marker.unfinished || marker.path !== path) {
      requireAction(kept, "update");
      Object.assign(kept, { hasWork: true, marker: { ...marker, path } });
      kept.after = new Map([...(before ?? [])].filter(([id]) => id !== "profiles" && deviceOf(id) === undefined));
      kept.notes.push(`A rebuild kept it for ${path}.`);
      successor.waitsFor.push({ resource: kept });
    }
  }
}

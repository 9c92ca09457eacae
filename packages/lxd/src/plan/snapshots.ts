import { isKept, isMarkerOnly, isNew, isWiped, type Resource, titleOf } from "../provider/resource.js";
import { requireAllowed } from "../provider/snapshots.js";
import type { PlanContext } from "./context.js";
import { type Draft, runRules } from "./draft.js";

// What `--snapshot` covers.

/** The instances and volumes whose data a change can alter, and that exist before it and after it. */
function exposedBy(draft: Draft): Resource[] {
  // A check alters nothing, and by its time the changes that it checks are made.
  if (!draft.action || isMarkerOnly(draft) || draft.kind.review?.rerunAfter) return [];
  const changed = [draft, ...(draft.goesBefore ?? []).map(({ resource }) => resource)];
  return changed
    .flatMap((each): Resource | [] => (each.kind.api ? each : each.graph.parentOf(each)) ?? [])
    .filter(({ after, desired }) => after && desired)
    .flatMap((subject) => [subject, ...(subject.kind.snapshots?.mounted?.(subject) ?? [])])
    .filter((subject) => subject.kind.snapshots && subject.before && subject.after && !isNew(subject))
    .filter((subject) => !subject.kind.snapshots?.isExempt?.(subject));
}

/** What is snapshotted before a change. A volume that is not the app's is never touched. */
export function snapshotSubjectsOf(draft: Draft): Resource[] {
  return [...new Set(exposedBy(draft))].filter(({ desired }) => desired);
}

export function reviewSnapshots(context: PlanContext): void {
  for (const draft of context.resources.filter((it) => it.kind.snapshots && isWiped(it) && !it.keepsOld && !isKept(it)))
    draft.graph.notice(draft, {
      message: "--snapshot does not cover it, since its snapshots go with it.",
      mend: "Take a backup first.",
    });
  for (const subject of new Set(context.resources.flatMap(exposedBy)) as Set<Draft>) {
    if (subject.desired) runRules(subject, [(resource) => requireAllowed(resource, "snapshots")]);
    else
      context.notices.push({ message: `The ${titleOf(subject)} is not this app's, so --snapshot does not cover it.` });
  }
}

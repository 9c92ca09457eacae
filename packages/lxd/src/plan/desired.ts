import { idsIn, labelOf, withWrites } from "../model/fields.js";
import { MARKER_VERSION, type Marker, markersAgree, SECRET } from "../model/marker.js";
import { featureOf, isBuiltIn, isSupported } from "../provider/kind.js";
import {
  constructPathOf,
  type Desired,
  isDesired,
  isNew,
  isRealChange,
  relocationOf,
  startsEmpty,
  titleOf,
} from "../provider/resource.js";
import { checksumOf, compareField, initialEdits } from "./compare.js";
import type { PlanContext } from "./context.js";
import { type Draft, requireAction, runRules } from "./draft.js";
import { compare } from "./masking.js";

/** Works out what it takes to make one resource as it is desired. All that it depends on has been planned. */
export function planDesired(context: PlanContext, draft: Draft & { desired: Desired }): void {
  const { kind, graph, live } = draft;
  if (!isSupported(kind, graph.server)) {
    const message = `This server has no ${kind.noun()}s: it lacks the API extension ${kind.facts.extensions?.join(" or ")}.`;
    graph.refuse(draft, { message });
    draft.after = draft.desired.fields;
    return;
  }
  // The plan's checks report an unreadable resource, and there is nothing to compare.
  if (live?.unreadable) return;
  runRules(draft, [kind.review?.prepare]);
  // A provisional value, since the comparison looks up what the resource will refer to.
  draft.after = draft.desired.fields;

  const parent = graph.parentOf(draft);
  const losesParent = parent !== undefined && startsEmpty(parent) && !draft.desired.adopts;
  const triggers = changedTriggers(context, draft.desired);
  if (triggers.length > 0) draft.isTriggered = true;
  let recorded = live?.marker;
  if (!live || live.gone || losesParent) planNew(draft, draft.desired);
  else {
    const { baseline, spelledOut } = compare(draft);
    draft.marker = markerOf(draft, draft.desired, baseline);
    recorded &&= { ...recorded, declared: { ...spelledOut, ...recorded.declared } };
    planExisting(draft, draft.desired, triggers);
  }
  noteOwnerAndProject(draft, draft.desired);
  if (isDesired(draft)) runRules(draft, kind.review?.desired);
  if (draft.action === "replace") completeReplacement(draft, draft.desired);
  draft.marker &&= graph.secrets.hideInMarker(draft.marker);
  const { rollback } = draft.desired;
  if (rollback !== undefined && (draft.restoration?.snapshot || (kind.power && startsEmpty(draft))))
    draft.marker &&= { ...draft.marker, rollback };
  if (draft.edits.length > 0 || draft.hasWork || !markersAgree(recorded, draft.marker)) requireAction(draft, "update");
}

function planNew(draft: Draft, desired: Desired): void {
  requireAction(draft, "create");
  draft.before = undefined;
  draft.edits = initialEdits(draft, desired);
  draft.after = withWrites(new Map(), draft.edits);
  draft.marker = markerOf(draft, desired, undefined);
}

/** A restoration brings a resource back as it was, which is no change to react to. */
function changedTriggers(context: PlanContext, { manifest }: Desired): Draft[] {
  const triggers = (manifest.triggers ?? []).flatMap((path) => context.desired.get(path) ?? []);
  return triggers.filter((trigger) => isRealChange(trigger) && !trigger.restoration);
}

function planExisting(draft: Draft, desired: Desired, triggers: readonly Draft[]): void {
  const { kind, live, restoration } = draft;
  if (restoration) requireAction(draft, "restore");
  const fixed = !restoration?.kept && draft.edits.find(({ id }) => kind.schema.isFixed(id));
  if ((desired.mustReplace || fixed) && !isBuiltIn(kind, draft.address)) requireAction(draft, "replace");
  requireAction(draft, relocationOf(draft));
  if (desired.adopts) requireAction(draft, "adopt");
  if (fixed)
    draft.edits = draft.edits.map((edit) => (edit === fixed ? { ...edit, note: "can be set only at creation" } : edit));
  if (fixed && kind.facts.holdsData && !desired.mustReplace) {
    draft.graph.refuse(draft, {
      field: labelOf(fixed.id),
      message: `This can be set only when the ${titleOf(draft)} is made, and a new one would be empty.`,
      mend: "Keep the value that it has, or make it again with --replace.",
    });
  }

  const isCertain = triggers.some(({ isConditional }) => !isConditional);
  const paths = triggers.map(constructPathOf).join(", ");
  if (triggers.length > 0)
    draft.notes.push(isCertain ? `Triggered by ${paths}.` : `It runs only if the deploy changes ${paths}.`);
  const isUnfinished = !desired.adopts && live?.marker?.unfinished !== undefined;
  if (isUnfinished) draft.notes.push("An earlier deploy left work on it unfinished.");
  draft.hasWork = triggers.length > 0 || isUnfinished;
  if (draft.hasWork && !isCertain && !isUnfinished) draft.isConditional = true;
}

/** Notes who owns a resource and which project holds it, where that is not what the code suggests. */
function noteOwnerAndProject(draft: Draft, { manifest, project, adopts, stack, home }: Desired): void {
  const { kind, address, live, action, notes } = draft;
  const former = live?.marker;
  if (action && address.project !== undefined && address.project !== project) {
    const feature = featureOf(kind, draft.graph.server);
    notes.push(
      `Project "${project}" has ${feature} off, so the server keeps this resource in project "${address.project}".`,
    );
  }
  if (action === "create") return;
  if (former && adopts && former.stack === stack && former.home === home)
    notes.push(`It belongs to the app "${former.app}".`);
  else if (former && adopts && former.path !== manifest.lifecycle?.movedFrom)
    notes.push(`It belongs to ${former.path}, in project "${former.home}". Only one stack can own it.`);
  else if (former?.retained) notes.push("It was retained, and is picked up again.");
  else if (former && former.path !== manifest.path) notes.push(`Moved from ${former.path}.`);
}

/** A replacement gets every declared field, including those under `ignoreChanges`. */
function completeReplacement(draft: Draft, desired: Desired): void {
  const ignored = [...desired.fields].filter(([id]) => desired.ignores(id));
  const edits = ignored.flatMap(([id, value]) => compareField(draft, id, value, {}) ?? []);
  draft.edits = [...draft.edits, ...edits];
  draft.after = withWrites(draft.after ?? new Map(), edits);
  if (draft.kind.facts.holdsData) draft.impact = "data-loss";
}

function markerOf(draft: Draft, desired: Desired, baseline: Marker["baseline"]): Marker {
  const { manifest, app, stack, home, fields, ignores } = desired;
  const { movedFrom: _, ...lifecycle } = manifest.lifecycle ?? {};
  const former = draft.live?.marker?.declared ?? {};
  const declared: Record<string, string> = {};
  // An ignored field is not the stack's, but a secret in it must still be hidden.
  for (const id of idsIn(former)) if (former[id] === SECRET && ignores(id)) declared[id] = SECRET;
  fields.forEach((value, id) => {
    const sum = checksumOf(draft, id, value);
    if (!ignores(id) || sum === SECRET) declared[id] = sum;
  });
  return {
    v: MARKER_VERSION,
    app,
    stack,
    home,
    path: manifest.path,
    at: draft.address,
    baseline,
    declared,
    lifecycle: Object.keys(lifecycle).length > 0 ? lifecycle : undefined,
    dependsOn: manifest.dependsOn,
    // What is recorded on an instance goes with that instance, whose own marker is enough.
    protectsStack: draft.kind.facts.markerHost === "parent" ? undefined : desired.protectsStack,
  };
}

/** Has what runs again after other changes, as a health check does, wait for those. All of them have been planned. */
export function planReruns(context: PlanContext): void {
  for (const draft of context.desired.values()) {
    const causes = draft.selected ? (draft.kind.review?.rerunAfter?.(draft) ?? []) : [];
    // The app may have a command run after the check.
    for (const resource of causes) draft.waitsFor.push({ resource, isOptional: true });
    if (causes.length === 0 || isNew(draft)) continue;
    draft.hasWork = true;
    requireAction(draft, "update");
    draft.notes.push("It runs after the changes to its instance.");
  }
}

/** Plans only what a restart takes: the resource keeps its fields and its marker, whatever the code says of them. */
export function planRestart(draft: Draft & { desired: Desired }, isNamed: boolean): void {
  draft.desired = { ...draft.desired, ignores: () => true, mayRestart: isNamed };
  if (!draft.before || draft.desired.adopts || !isDesired(draft)) {
    draft.graph.refuse(draft, { message: `The ${titleOf(draft)} is not deployed.`, mend: "Deploy it first." });
    return;
  }
  runRules(draft, [draft.kind.power?.restart]);
  if (draft.hasWork) requireAction(draft, "update");
}

import type { Lifecycle } from "@lxdcdk/core/manifest";
import { closureOf, groupBy } from "../model/collections.js";
import type { Impact } from "../model/impact.js";
import { isBuiltIn } from "../provider/kind.js";
import { constructPathOf, titleOf } from "../provider/resource.js";
import { asOtherKinds } from "../provider/urls.js";
import type { PlanContext } from "./context.js";
import { type Draft, requireAction, runRules } from "./draft.js";
import { compare } from "./masking.js";

/** Decides what becomes of the resources that the stacks own and no longer declare, other than those in `spared`. */
export function planOrphans(context: PlanContext, spared: ReadonlyMap<Draft, unknown>): void {
  const { removal } = context.request;
  const orphans = context.resources.filter((draft) => draft.selected && !draft.desired && !spared.has(draft));
  const safeguards = safeguardsInCode(context);
  const retainedInCode = new Set(
    safeguards.flatMap(({ lifecycle, resources }) => (lifecycle.removalPolicy ? resources : [])),
  );
  const retains = (draft: Draft): boolean =>
    draft.live?.marker?.lifecycle?.removalPolicy === "retain" || retainedInCode.has(draft);
  const retained =
    removal === undefined || removal === "destroy" ? retainedAmong(new Set(orphans), retains) : new Set();
  for (const draft of orphans) {
    if (removal === "release" || (draft.live?.gone && draft.kind.facts.markerHost)) release(draft);
    else if (asOtherKinds(draft).some(({ desired }) => desired)) release(draft);
    else if (isUnfinishedCopy(context, draft)) remove(draft, "none");
    else if (retained.has(draft)) retain(draft, retains(draft));
    else if (isBuiltIn(draft.kind, draft.address)) putBack(draft);
    else remove(draft);
  }
  for (const draft of orphans) if (draft.action) runRules(draft, draft.kind.review?.removed);
  refuseProtectedInCode(context, safeguards);
  if (removal) noticeAbsentStacks(context, orphans);
  if (removal && removal !== "release") refuseProtectedStacks(context, orphans);
}

function refuseProtectedStacks(context: PlanContext, orphans: readonly Draft[]): void {
  const isProtected = (draft: Draft): boolean =>
    !!(draft.live?.marker?.protectsStack ?? context.ownerOf(draft)?.inCode?.protect);
  for (const name of new Set(orphans.filter(isProtected).map(({ live }) => live?.marker?.stack))) {
    const mend = "Declare it without protect, and deploy that first.";
    context.problems.push({
      path: name,
      field: "protect",
      message: "The stack is protected, so it cannot be destroyed.",
      mend,
    });
  }
}

function noticeAbsentStacks(context: PlanContext, orphans: readonly Draft[]): void {
  const present = new Set(orphans.map((draft) => context.ownerOf(draft)));
  for (const { manifest, state, home } of context.request.stacks.filter((stack) => !present.has(stack))) {
    context.notices.push({ message: `Remote "${state.remote}" has no stack "${manifest.name}" in project "${home}".` });
  }
}

/** The orphans that are to be retained, what is in them, and all that they need. */
function retainedAmong(orphans: ReadonlySet<Draft>, retains: (draft: Draft) => boolean): Set<Draft> {
  const asksToStay = (draft: Draft | undefined): boolean => draft !== undefined && orphans.has(draft) && retains(draft);
  const staying = [...orphans].filter(
    (draft) => !draft.live?.gone && (asksToStay(draft) || asksToStay(draft.graph.parentOf(draft))),
  );
  return closureOf(staying, (draft) =>
    draft.graph
      .links(draft, "before")
      .flatMap(({ target, reference }) =>
        target && orphans.has(target) && !(reference.optional && isBuiltIn(target.kind, target.address)) ? target : [],
      ),
  );
}

function release(draft: Draft): void {
  requireAction(draft, "release");
  draft.marker = undefined;
}

function retain(draft: Draft, isOwnPolicy: boolean): void {
  const { marker } = draft;
  if (!marker || marker.retained) return;
  requireAction(draft, "retain");
  draft.marker = { ...marker, retained: true, protectsStack: undefined, turn: undefined };
  if (!isOwnPolicy) draft.notes.push("It stays with what is retained.");
}

/** A built-in resource cannot be deleted, so it gets back the values that the stack found on it. */
function putBack(draft: Draft): void {
  release(draft);
  compare(draft);
}

/** Whether a killed move or rebuild left it beside the resource that it was to take the place of. */
function isUnfinishedCopy(context: PlanContext, { live }: Draft): boolean {
  const { path = "", unfinished } = live?.marker ?? {};
  return (
    unfinished?.create === true && unfinished.movingTo !== undefined && context.desired.get(path)?.before !== undefined
  );
}

function remove(draft: Draft, impact: Impact = "data-loss"): void {
  requireAction(draft, "delete");
  draft.after = undefined;
  draft.marker = undefined;
  if (draft.kind.facts.holdsData && !draft.live?.gone) draft.impact = impact;
  const parent = draft.graph.parentOf(draft);
  if (parent?.restoration) draft.waitsFor.push({ resource: parent });
}

/** An orphan whose marker is on its parent needs no change of its own when that parent is deleted or rebuilt. */
export function foldIntoParents(context: PlanContext): void {
  for (const draft of context.resources) {
    if (draft.desired || !draft.action || draft.kind.facts.markerHost !== "parent") continue;
    // A protected resource keeps its delete, so that the checks refuse it.
    if (draft.action === "delete" && draft.live?.marker?.lifecycle?.protect) continue;
    const parentAction = draft.graph.parentOf(draft)?.action;
    if (parentAction === "delete" || (parentAction === "replace" && !draft.kind.api)) {
      Object.assign(draft, { action: undefined, after: undefined });
    }
  }
}

// A marker can lose `protect` and `removalPolicy`: a snapshot's restore rolls it back, and a ledger can be deleted.
// So a destroy also heeds them in the code, when that is at hand.

interface Safeguard {
  /** The construct path in the code. */
  readonly path: string;
  readonly lifecycle: Lifecycle;
  /** The live resources that the construct stands for: at its address, or with its path. */
  readonly resources: readonly Draft[];
  /** What the construct lives in. */
  readonly parent?: Draft;
}

function safeguardsInCode(context: PlanContext): Safeguard[] {
  return context.request.stacks.flatMap(({ inCode, state, home }) => {
    if (!inCode) return [];
    const graph = context.graphOf(state);
    const byPath = groupBy(
      graph.resources.filter(({ selected }) => selected),
      constructPathOf,
    );
    return inCode.resources.flatMap(({ path, lifecycle, kind, project = home, pool, parent, name }) => {
      if (!lifecycle) return [];
      const { parentKind } = graph.kinds.get(kind).facts;
      const atPaths = [path, lifecycle.movedFrom ?? path].flatMap((each) => byPath.get(each) ?? []);
      const resources = [...new Set([...atPaths, graph.find({ kind, project, pool, parent, name }) ?? []].flat())];
      return {
        path,
        lifecycle,
        resources,
        parent: parentKind && parent ? graph.find({ kind: parentKind, project, pool, name: parent }) : undefined,
      };
    });
  });
}

function refuseProtectedInCode(context: PlanContext, safeguards: readonly Safeguard[]): void {
  for (const { path, lifecycle, resources, parent } of safeguards) {
    // Where the marker has `protect` too, the plan's own check reports it.
    if (!lifecycle.protect || resources.some(({ live }) => live?.marker?.lifecycle?.protect)) continue;
    const deleted = [...resources, parent].find((draft) => draft?.action === "delete" && !draft.live?.gone);
    if (!deleted) continue;
    context.problems.push({
      path,
      field: "protect",
      message: `It is protected in the code, and this plan would delete the ${titleOf(deleted)}.`,
      mend: "Declare it without protect first.",
    });
  }
}

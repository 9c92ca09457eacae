import type { Draft } from "../kinds/draft.js";
import { closureOf } from "../model/collections.js";
import type { Cast } from "./cast.js";
import { compare } from "./masking.js";
import { rateEdits } from "./rating.js";
import { refuseProtectedInCode, safeguardsInCode } from "./safeguards.js";

/** Decides what becomes of the resources that the stacks own and no longer declare. */
export function draftOrphans(cast: Cast): void {
  const { removal } = cast.request;
  const orphans = cast.drafts.filter(({ selected, declared }) => selected && !declared);
  const safeguards = safeguardsInCode(cast);
  const retainedInCode = new Set(
    safeguards.flatMap(({ lifecycle, drafts }) => (lifecycle.removalPolicy ? drafts : [])),
  );
  const retains = (draft: Draft): boolean =>
    draft.live?.marker?.lifecycle?.removalPolicy === "retain" || retainedInCode.has(draft);
  const retained =
    removal === undefined || removal === "destroy" ? retainedAmong(new Set(orphans), retains) : new Set();
  for (const draft of orphans) {
    if (removal === "release" || (draft.live?.gone && draft.kind.markerHost)) release(draft);
    else if (retained.has(draft)) retain(draft, retains(draft));
    else if (draft.kind.isShared(draft.address)) putBack(draft);
    else remove(draft);
  }
  for (const draft of orphans) if (draft.action) draft.kind.review?.(draft);
  refuseProtectedInCode(cast, safeguards);
  if (removal) noticeAbsentStacks(cast, orphans);
}

function noticeAbsentStacks(cast: Cast, orphans: readonly Draft[]): void {
  const present = new Set(orphans.map((draft) => cast.ownerOf(draft)));
  for (const { manifest, world, home } of cast.request.stacks.filter((stack) => !present.has(stack))) {
    cast.notices.push({ message: `Remote "${world.remote}" has no stack "${manifest.name}" in project "${home}".` });
  }
}

/** Those that ask to be kept, what is in them, and all that they need. */
function retainedAmong(orphans: ReadonlySet<Draft>, retains: (draft: Draft) => boolean): Set<Draft> {
  const asksToStay = (draft: Draft | undefined): boolean => draft !== undefined && orphans.has(draft) && retains(draft);
  const staying = [...orphans].filter(
    (draft) => !draft.live?.gone && (asksToStay(draft) || asksToStay(draft.scene.parentOf(draft))),
  );
  return closureOf(staying, (draft) =>
    draft.scene
      .links(draft, "before")
      .flatMap(({ target, reference }) =>
        target && orphans.has(target) && !(reference.optional && target.kind.isShared(target.address)) ? target : [],
      ),
  );
}

function release(draft: Draft): void {
  draft.action = "release";
  draft.marker = undefined;
}

function retain(draft: Draft, isOwnPolicy: boolean): void {
  const { marker } = draft;
  if (!marker || marker.retained) return;
  draft.action = "retain";
  draft.marker = { ...marker, retained: true };
  if (!isOwnPolicy) draft.notes.push("It stays with what is retained.");
}

/** A shared resource cannot go, so it gets back the values that the stack found on it. */
function putBack(draft: Draft): void {
  release(draft);
  compare(draft);
  rateEdits(draft);
}

function remove(draft: Draft): void {
  draft.action = "delete";
  draft.after = undefined;
  draft.marker = undefined;
  if (draft.kind.holdsData && !draft.live?.gone) draft.impact = "data-loss";
}

/** What a parent keeps the marker of goes with that parent, and takes no step of its own. */
export function foldIntoParents(cast: Cast): void {
  for (const draft of cast.drafts) {
    if (draft.declared || !draft.action || draft.kind.markerHost !== "parent") continue;
    // It stays in the plan, to be refused there.
    if (draft.action === "delete" && draft.live?.marker?.lifecycle?.protect) continue;
    const fate = draft.scene.parentOf(draft)?.action;
    if (fate === "delete" || (fate === "replace" && !draft.kind.list)) {
      Object.assign(draft, { action: undefined, after: undefined });
    }
  }
}

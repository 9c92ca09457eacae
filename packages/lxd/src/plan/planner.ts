import { dependencyOrder, LxdcdkError } from "@lxdcdk/core/manifest";
import type { Draft } from "../kinds/draft.js";
import { checkAppName } from "./app-name.js";
import { Cast } from "./cast.js";
import { checkChanges } from "./checks.js";
import { draftDeclared } from "./declared.js";
import { hintAtMoves, hintAtPredecessors, hintAtStrays } from "./hints.js";
import { matchDeclared } from "./match.js";
import { declaredNeeds, type Needs, predecessorsOf } from "./needs.js";
import { draftOrphans, foldIntoParents } from "./orphans.js";
import { changeOf, maskedFieldsOf, pendingRestartOf } from "./present.js";
import { carryRenameToUsers } from "./renames.js";
import type { PlanRequest } from "./request.js";
import { hideSecretValues } from "./secrets.js";
import { select } from "./select.js";
import { orderSteps, refuseImpasses, type Step } from "./steps.js";
import { type Change, PLAN_VERSION, type Plan } from "./types.js";
import { noticeDamagedMarkers, refuseNewerMarkers } from "./unreadable-markers.js";

export interface Drafted {
  readonly cast: Cast;
  readonly needs: Needs;
}

/** A plan, with what it takes to carry it out. */
export interface Planned {
  readonly cast: Cast;
  readonly plan: Plan;
  readonly steps: readonly Step[];
  readonly changes: ReadonlyMap<Draft, Change>;
}

/** Works out every change. It reads nothing but the request, and gathers problems instead of throwing them. */
export function draftAll(request: PlanRequest): Drafted {
  const cast = new Cast(request);
  matchDeclared(cast);
  const needs = declaredNeeds(cast);
  select(cast, needs);
  refuseNewerMarkers(cast);

  const selected = [...cast.declared.values()].filter((draft) => draft.selected);
  selected.forEach(carryRenameToUsers);
  draftOrphans(cast);
  const { order } = dependencyOrder(selected, (draft) => (draft.declared ? predecessorsOf(draft, needs) : []));
  for (const draft of order) if (draft.selected && draft.declared) draftDeclared(cast, draft, draft.declared);
  foldIntoParents(cast);
  checkAppName(cast);
  checkChanges(cast, needs);
  refuseImpasses(cast, needs);
  cast.scenes.forEach(hintAtMoves);
  cast.scenes.forEach(hintAtStrays);
  cast.scenes.forEach(hintAtPredecessors);
  noticeDamagedMarkers(cast);
  hideSecretValues(cast);
  return { cast, needs };
}

/** Throws every problem that was found, or gives the plan. */
export function conclude({ cast, needs }: Drafted): Planned {
  if (cast.problems.length > 0) throw new LxdcdkError(distinct(cast.problems));
  const steps = orderSteps(cast, needs);
  const changes = new Map(
    steps.flatMap(({ draft }) => (draft.action ? [[draft, changeOf(cast, draft, draft.action)] as const] : [])),
  );
  const { drafts, request } = cast;
  const waiting = drafts.filter(({ pendingRestart, rolling, after }) => pendingRestart.length > 0 && !rolling && after);
  const plan: Plan = {
    version: PLAN_VERSION,
    changes: [...changes.values()],
    pendingRestarts: waiting.map((draft) => pendingRestartOf(cast, draft)),
    notices: distinct(cast.notices),
    ...(request.options.showMasked && { masked: drafts.filter(({ declared }) => declared).flatMap(maskedFieldsOf) }),
  };
  return { cast, plan, steps, changes };
}

function distinct<Item>(items: readonly Item[]): Item[] {
  return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
}

import { dependencyOrder } from "@lxdcdk/core/manifest";
import { constructPathOf, type Draft, isRealChange } from "../kinds/draft.js";
import { append, groupBy } from "../model/collections.js";
import type { Unfinished } from "../model/marker.js";
import type { Cast } from "./cast.js";
import { type Needs, predecessorsOf } from "./needs.js";
import { targetsOf } from "./scene.js";
import { isLeftDown } from "./select.js";

/** A place in the order of work. One whose draft has no action only passes the order on. */
export interface Step {
  readonly draft: Draft;
  /** Earlier steps that must have succeeded. */
  readonly after: readonly Draft[];
  /** A delete that waits for nothing but deletes. These go first, to free names, addresses and ports. */
  readonly early: boolean;
  /** The work that this change causes for other resources. It is recorded first, so that a killed deploy loses none. */
  readonly intents: readonly Intent[];
}

export interface Intent {
  readonly draft: Draft;
  readonly unfinished: Unfinished;
}

/** The work in an order in which it can be done. */
export function orderSteps(cast: Cast, needs: Needs): Step[] {
  const drafts = cast.drafts.filter(({ selected }) => selected);
  if (!drafts.some(({ action }) => action)) return [];
  const waits = waitsAmong(drafts, needs);

  const rolling = drafts.filter((draft) => draft.rolling && draft.action);
  const contents = groupBy(drafts, (draft) => draft.declared && draft.scene.parentOf(draft));
  const turnOf = (draft: Draft): Draft[] => [draft, ...(contents.get(draft) ?? [])];
  const deletes = drafts.filter(({ declared }) => !declared);
  const roots = [...deletes, ...[...rolling.filter(isLeftDown), ...rolling].flatMap(turnOf), ...drafts];
  const sorted = (first: Draft[]): Draft[] => dependencyOrder(first, (draft) => waits.get(draft) ?? []).order;

  const early = new Set<Draft>();
  for (const draft of sorted(deletes)) {
    const isRemoval = !draft.declared && !draft.after;
    if (isRemoval && waits.get(draft)?.every((other) => early.has(other))) early.add(draft);
  }
  const order = sorted([...early, ...roots.slice(deletes.length)]);

  const intents = intentsByCause(cast);
  const placed = new Set<Draft>();
  let lastTurn: Draft[] = [];
  return order.map((draft) => {
    const takesTurn = draft.rolling && draft.action !== undefined;
    const after = [...(waits.get(draft) ?? []), ...(takesTurn ? lastTurn : [])].filter((other) => placed.has(other));
    if (takesTurn) lastTurn = turnOf(draft);
    placed.add(draft);
    return { draft, after, early: early.has(draft), intents: (isRealChange(draft) && intents.get(draft)) || [] };
  });
}

/** Refuses handovers that no order can carry out, such as a swap. */
export function refuseImpasses(cast: Cast, needs: Needs): void {
  const drafts = cast.drafts.filter(({ selected }) => selected);
  const takers = drafts.filter(({ handovers }) => handovers.length > 0);
  if (takers.length === 0) return;
  const waits = waitsAmong(drafts, needs);
  for (const cycle of dependencyOrder(takers, (draft) => waits.get(draft) ?? []).cycles) {
    for (const [index, taker] of cycle.entries()) {
      const handover = taker.handovers.find(({ giver }) => giver === cycle[index + 1]);
      if (handover) taker.scene.refuse(taker, handover.impasse);
    }
  }
}

function waitsAmong(drafts: readonly Draft[], needs: Needs): Map<Draft, Draft[]> {
  const dependents = formerDependents(drafts);
  const giversOf = ({ handovers }: Draft): Draft[] => handovers.flatMap(({ giver }) => (giver.selected ? giver : []));
  return new Map(drafts.map((draft) => [draft, [...waitsOf(draft, needs, dependents), ...giversOf(draft)]]));
}

function waitsOf(draft: Draft, needs: Needs, dependents: ReadonlyMap<Draft, Draft[]>): Draft[] {
  const { scene, declared, action } = draft;
  const letsGo = (user: Draft): boolean => !targetsOf(scene.links(user, "after")).includes(draft);
  const waits = declared
    ? [...predecessorsOf(draft, needs), ...(action === "replace" ? scene.users(draft).filter(letsGo) : [])]
    : [...scene.users(draft).filter((user) => !draft.after || !user.declared), ...(dependents.get(draft) ?? [])];
  // A user that lets go of something that is made again does so first.
  const isLeftBehind = (other: Draft): boolean => other.action === "replace" && !needs.get(draft)?.includes(other);
  return waits.filter((other) => other.selected && !(declared && isLeftBehind(other)));
}

/** `addDependency` between resources that have both left the code, reversed. */
function formerDependents(drafts: readonly Draft[]): Map<Draft, Draft[]> {
  const orphans = drafts.filter(({ declared }) => !declared);
  const byPath = groupBy(orphans, constructPathOf);
  const dependents = new Map<Draft, Draft[]>();
  for (const draft of orphans) {
    for (const path of draft.live?.marker?.dependsOn ?? []) {
      for (const need of byPath.get(path) ?? []) append(dependents, need, draft);
    }
  }
  return dependents;
}

/** Also for resources that this plan leaves out, since they have the work to do all the same. */
function intentsByCause(cast: Cast): Map<Draft, Intent[]> {
  const intents = new Map<Draft, Intent[]>();
  for (const draft of cast.drafts) {
    if (!draft.before || !draft.live?.marker || draft.declared?.adopts) continue;
    for (const path of draft.declared?.resource.triggers ?? []) {
      const trigger = cast.declared.get(path);
      if (trigger) append(intents, trigger, { draft, unfinished: { run: true } });
    }
    for (const cause of draft.kind.displacedBy?.(draft) ?? []) {
      append(intents, cause, { draft, unfinished: { create: true } });
    }
  }
  return intents;
}

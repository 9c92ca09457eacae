import { dependencyOrder } from "@lxdcdk/core/manifest";
import { append, closureOf, groupBy, inverted } from "../model/collections.js";
import { constructPathOf, isRunning, type Resource, targetsOf } from "../provider/resource.js";
import type { Turn } from "../provider/turn.js";
import { needsAcrossTurns, rolloutOf, sequenceTurns } from "./batches.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";
import type { Successors } from "./handovers.js";
import { hasPendingCheck, type Needs, predecessorsOf } from "./select.js";
import { changesBehindHooks } from "./turns.js";
import type { PlannedRollout } from "./types.js";

/** A resource's position in the order of work. One with no change is kept, since others wait through it. */
export interface Position<Subject = Resource> {
  readonly resource: Subject;
  /** Earlier changes that must have succeeded. */
  readonly after: readonly Resource[];
  /** A delete that no change needs, or what waits for one. It starts only once all other changes have ended. */
  readonly late: boolean;
  /** The turns that begin just before its change, and those that end just after. */
  readonly begins?: readonly Turn[];
  readonly ends?: readonly Turn[];
}

export interface Order {
  /** The selected resources, in an order in which they can be changed. */
  readonly positions: readonly Position<Draft>[];
  readonly rollouts: readonly PlannedRollout[];
}

type Waits = ReadonlyMap<Draft, readonly Draft[]>;

export function orderChanges(
  context: PlanContext,
  needs: Needs,
  turns: readonly Turn<Draft>[],
  successors: Successors,
): Order {
  const resources = context.resources.filter(({ selected }) => selected);
  if (!resources.some(({ action }) => action)) return { positions: [], rollouts: [] };
  const waits = waitsAmong(resources, needsAcrossTurns(context, needs, turns));
  const waitsOf = (draft: Draft): readonly Draft[] => waits.get(draft) ?? [];
  const [desired, orphans] = [resources.filter((it) => it.desired), resources.filter((it) => !it.desired)];
  const needed = closureOf(orphans.length > 0 ? [...desired, ...turns.flatMap(({ changes }) => changes)] : [], waitsOf);
  const preferred = preferredWaits(
    waits,
    successors,
    orphans.filter((draft) => needed.has(draft)),
  );
  const roots = [...desired, ...orphans];
  const hasPreferences = turns.length > 0 || preferred.size > 0;
  const { order } = dependencyOrder(
    hasPreferences ? preferredOrder(context, roots, turns, [waits, preferred]) : roots,
    waitsOf,
  );

  const late = new Set<Draft>();
  for (const draft of order.filter((each) => !each.desired && !needed.has(each))) {
    if (draft.action === "delete" || waitsOf(draft).some((other) => late.has(other))) late.add(draft);
  }
  const sorted = [...order.filter((draft) => !late.has(draft)), ...late];
  const sequence = sequenceTurns(context, turns, sorted, waits);
  const placed = new Set<Draft>();
  const positions = sorted.map((draft): Position<Draft> => {
    const all = waitsOf(draft).concat(preferred.get(draft) ?? [], sequence.waits.get(draft) ?? []);
    const after = all.filter((other) => placed.has(other));
    placed.add(draft);
    return {
      resource: draft,
      after,
      late: late.has(draft),
      begins: sequence.begins.get(draft),
      ends: sequence.ends.get(draft),
    };
  });
  return { positions, rollouts: sequence.rollouts };
}

/**
 * What deletes wait for where the order allows it. One that a change needs cannot wait for all its successors, but
 * does wait for the rest of what that change needs, so that it is not made in vain.
 */
function preferredWaits(waits: Waits, successors: Successors, needed: readonly Draft[]): Waits {
  const preferred = new Map(successors);
  const deletes = needed.filter(({ action }) => action === "delete");
  const dependents = inverted(deletes.length > 0 ? waits : []);
  for (const draft of deletes) {
    const needing = dependents.get(draft)?.filter(({ desired }) => desired) ?? [];
    const others = needing.flatMap((each) => waits.get(each)?.filter(({ desired }) => desired) ?? []);
    preferred.set(draft, [...new Set([...others, ...(successors.get(draft) ?? [])])]);
    const path = needing[0] && constructPathOf(needing[0]);
    if (path && isRunning(draft)) draft.notes.push(`It goes before the change to ${path}, which needs it gone.`);
  }
  return preferred;
}

/**
 * An order that keeps each turn in one piece and follows the preferred waits, wherever that makes no cycle. What the
 * hooks need comes before the turns, and the members that are down come before the others.
 */
function preferredOrder(
  context: PlanContext,
  drafts: readonly Draft[],
  turns: readonly Turn<Draft>[],
  waits: readonly Waits[],
): Draft[] {
  type Node = Draft | Turn<Draft>;
  const whole = inDeclaredOrder(turns.filter(({ state }) => state !== "new"));
  const turnOf = new Map(whole.flatMap((turn) => turn.changes.map((draft) => [draft, turn])));
  const down = groupBy(
    whole.filter(({ state }) => state === "down"),
    rolloutOf,
  );
  const nodeOf = (draft: Draft): Node => turnOf.get(draft) ?? draft;
  const draftsOf = (node: Node): readonly Draft[] => ("changes" in node ? node.changes : [node]);
  const earlier = (node: Node): Node[] => [
    ...("changes" in node && node.state === "up" ? (down.get(rolloutOf(node)) ?? []) : []),
    ...draftsOf(node).flatMap((draft) => waits.flatMap((each) => each.get(draft)?.map(nodeOf) ?? [])),
  ];
  const behindHooks = turns.flatMap((turn) => changesBehindHooks(context, turn)).map(nodeOf);
  const roots = [...behindHooks, ...[...down.values()].flat(), ...whole, ...drafts.map(nodeOf)];
  return dependencyOrder(roots, earlier).order.flatMap(draftsOf);
}

/** A member that is not known to be healthy goes before the others. */
function inDeclaredOrder(turns: readonly Turn<Draft>[]): Turn<Draft>[] {
  const rankOf = ({ membership, instances }: Turn<Draft>): number =>
    membership && !instances.some(hasPendingCheck) ? membership.rollout.members.indexOf(membership.member) : -1;
  const ranks = new Map(turns.map((turn) => [turn, rankOf(turn)]));
  return turns.toSorted((one, other) => (ranks.get(one) ?? 0) - (ranks.get(other) ?? 0));
}

/** The changes that each of these must wait for. */
export function waitsAmong(resources: readonly Draft[], needs: Needs): Map<Draft, Draft[]> {
  const dependents = formerDependents(resources);
  const proposed = ({ waitsFor }: Draft): Draft[] =>
    waitsFor.flatMap(({ resource }) => (resource.selected ? (resource as Draft) : []));
  const waits = new Map(
    resources.map((draft) => [draft, [...impliedWaitsOf(draft, needs, dependents), ...proposed(draft)]]),
  );
  for (const draft of resources) for (const { resource } of draft.goesBefore ?? []) reverseWait(waits, draft, resource);
  return waits;
}

/** Makes `second` wait for `first`, and no longer the other way round. */
export function reverseWait(waits: Map<Draft, Draft[]>, first: Draft, second: Draft): void {
  waits.set(first, waits.get(first)?.filter((other) => other !== second) ?? []);
  if (first !== second) append(waits, second, first);
}

function impliedWaitsOf(draft: Draft, needs: Needs, dependents: ReadonlyMap<Draft, Draft[]>): Draft[] {
  const { graph, desired, action } = draft;
  const detaches = (user: Draft): boolean => !targetsOf(graph.links(user, "after")).includes(draft);
  const waits = desired
    ? [...predecessorsOf(draft, needs), ...(action === "replace" ? graph.users(draft).filter(detaches) : [])]
    : [...graph.users(draft).filter((user) => !draft.after || !user.desired), ...(dependents.get(draft) ?? [])];
  // A user that detaches from a resource that is replaced goes first, so it must not wait for that resource.
  const isDetachedFrom = (other: Draft): boolean => other.action === "replace" && !needs.get(draft)?.includes(other);
  return waits.filter((other) => other.selected && !(desired && isDetachedFrom(other)));
}

/** `addDependency` between resources that have both left the code, reversed. */
function formerDependents(resources: readonly Draft[]): Map<Draft, Draft[]> {
  const orphans = resources.filter(({ desired }) => !desired);
  const byPath = groupBy(orphans, constructPathOf);
  const dependents = new Map<Draft, Draft[]>();
  for (const draft of orphans) {
    for (const path of draft.live?.marker?.dependsOn ?? []) {
      for (const need of byPath.get(path) ?? []) append(dependents, need, draft);
    }
  }
  return dependents;
}

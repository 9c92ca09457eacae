import { dependencyOrder } from "@lxdcdk/core/manifest";
import { append, groupBy } from "../model/collections.js";
import { constructPathOf, type Resource, targetsOf } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";
import { isAwaitingHealth, type Needs, predecessorsOf } from "./select.js";

/** A resource's position in the order of work. One with no change is kept, since others wait through it. */
export interface Position<Subject = Resource> {
  readonly resource: Subject;
  /** Earlier changes that must have succeeded. */
  readonly after: readonly Resource[];
  /** A delete that waits for nothing but deletes. These go first, to free names, addresses and ports. */
  readonly early: boolean;
}

/** The selected resources, in an order in which they can be changed. */
export function orderChanges(context: PlanContext, needs: Needs): Position<Draft>[] {
  const resources = context.resources.filter(({ selected }) => selected);
  if (!resources.some(({ action }) => action)) return [];
  const waits = waitsAmong(resources, needs);

  const rolling = resources.filter((draft) => draft.rolling && draft.action);
  const contents = groupBy(resources, (draft) => draft.desired && draft.graph.parentOf(draft));
  const withContents = (draft: Draft): Draft[] => [draft, ...(contents.get(draft) ?? [])];
  const deletes = resources.filter(({ desired }) => !desired);
  const roots = [...deletes, ...[...rolling.filter(isAwaitingHealth), ...rolling].flatMap(withContents), ...resources];
  const sorted = (first: Draft[]): Draft[] => dependencyOrder(first, (draft) => waits.get(draft) ?? []).order;

  const early = new Set<Draft>();
  for (const draft of sorted(deletes)) {
    const isRemoval = !draft.desired && !draft.after;
    if (isRemoval && waits.get(draft)?.every((other) => early.has(other))) early.add(draft);
  }
  const order = sorted([...early, ...roots.slice(deletes.length)]);

  const placed = new Set<Draft>();
  let previousRolling: Draft[] = [];
  return order.map((draft) => {
    const isRolling = draft.rolling && draft.action !== undefined;
    const after = [...(waits.get(draft) ?? []), ...(isRolling ? previousRolling : [])].filter((other) =>
      placed.has(other),
    );
    if (isRolling) previousRolling = withContents(draft);
    placed.add(draft);
    return { resource: draft, after, early: early.has(draft) };
  });
}

/** The changes that each of these must wait for. */
export function waitsAmong(resources: readonly Draft[], needs: Needs): Map<Draft, Draft[]> {
  const dependents = formerDependents(resources);
  const proposed = ({ waitsFor }: Draft): Draft[] =>
    waitsFor.flatMap(({ resource }) => (resource.selected ? (resource as Draft) : []));
  const waits = new Map(resources.map((draft) => [draft, [...waitsOf(draft, needs, dependents), ...proposed(draft)]]));
  for (const draft of resources) for (const { resource } of draft.goesBefore ?? []) reverseWait(waits, draft, resource);
  return waits;
}

/** Makes `second` wait for `first`, and no longer the other way round. */
export function reverseWait(waits: Map<Draft, Draft[]>, first: Draft, second: Draft): void {
  waits.set(first, waits.get(first)?.filter((other) => other !== second) ?? []);
  if (first !== second) append(waits, second, first);
}

function waitsOf(draft: Draft, needs: Needs, dependents: ReadonlyMap<Draft, Draft[]>): Draft[] {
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

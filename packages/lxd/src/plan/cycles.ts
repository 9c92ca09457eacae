import { dependencyOrder } from "@lxdcdk/core/manifest";
import { append, closureOf, groupBy, inverted } from "../model/collections.js";
import { sameValue } from "../model/fields.js";
import type { Interim } from "../provider/proposal.js";
import { isMarkerOnly, type Resource, titleOf } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";
import { isAncestorReference } from "./graph.js";
import { reverseWait, waitsAmong } from "./order.js";
import type { Needs } from "./select.js";

// Where two resources constrain each other, no order of single writes works. One then passes through an interim state.

/** A wait that an interim state can take the place of. */
interface Breakable {
  readonly draft: Draft;
  readonly other: Draft;
  readonly interim: Interim;
}

/** Breaks each cycle of changes that wait for each other, and refuses those that no interim state can break. */
export function resolveCycles(context: PlanContext, needs: Needs): void {
  const resources = context.resources.filter(({ selected }) => selected);
  const waiting = resources.filter(({ waitsFor }) => waitsFor.length > 0);
  if (waiting.length === 0) return;
  const waits = waitsAmong(resources, needs);
  const breakable = groupBy(
    waiting.flatMap((draft) => breakableWaitsOf(draft, needs)),
    ({ other }) => other,
  );

  const yielding = new Map([...breakable].map(([other, group]) => [other, new Set(group.map(({ draft }) => draft))]));
  const firmDependents = inverted(
    [...waits].map(([draft, others]) => [draft, others.filter((other) => !yielding.get(other)?.has(draft))]),
  );
  for (const [other, group] of breakable) {
    const earlier = closureOf([other], (draft) => waits.get(draft) ?? []);
    const later = closureOf(firmDependents.get(other) ?? [], (draft) => firmDependents.get(draft) ?? []);
    for (const wait of group.filter(({ draft }) => draft === other || (earlier.has(draft) && !later.has(draft)))) {
      goFirst(wait);
      reverseWait(waits, wait.draft, other);
      if (wait.draft !== other) append(firmDependents, wait.draft, other);
    }
  }
  if (dependencyOrder(waiting, (draft) => waits.get(draft) ?? []).cycles.length === 0) return;
  for (const draft of waiting) dropOptionalWaits(draft, waits);
  refuseCycles(waiting, waits);
}

function dropOptionalWaits(draft: Draft, waits: Map<Draft, Draft[]>): void {
  if (!draft.waitsFor.some(({ isOptional }) => isOptional)) return;
  const dependents = inverted<Draft, Resource>(waits);
  const later = closureOf<Resource>([draft], (each) => dependents.get(each) ?? []);
  const dropped = new Set(draft.waitsFor.flatMap((it) => (it.isOptional && later.has(it.resource) ? it.resource : [])));
  draft.waitsFor = draft.waitsFor.filter(({ resource }) => !dropped.has(resource));
  waits.set(draft, waits.get(draft)?.filter((other) => !dropped.has(other)) ?? []);
}

/**
 * A change that needs another resource, as a NIC needs a new network, cannot go before it. The exception is a change
 * that only lives in the other, such as an instance in a project.
 */
function breakableWaitsOf(draft: Draft, needs: Needs): Breakable[] {
  return draft.waitsFor.flatMap(({ resource, interim }) => {
    const other = resource as Draft;
    if (!interim || !other.selected || !other.action || !other.before) return [];
    // The other would be cut off for as long as this one is down, and instances go down one at a time.
    if (other !== draft && other.rolling && draft.rolling) return [];
    const isInside = (): boolean =>
      draft.graph
        .links(draft, "after")
        .some(({ target, reference }) => target === other && isAncestorReference(reference));
    return needs.get(draft)?.includes(other) && !isInside() ? [] : { draft, other, interim };
  });
}

function goFirst({ draft, other, interim }: Breakable): void {
  draft.goesBefore = [...(draft.goesBefore ?? []), { resource: other, interim }];
  if (!draft.action || isMarkerOnly(draft)) return;
  other.interim = new Map([...(other.interim ?? []), ...interim.writes.map(({ id, after }) => [id, after] as const)]);
  if (interim.writes.every(({ id, after }) => sameValue(other.before?.get(id), after))) return;
  const note = `First, ${draft === other ? "it" : `the ${titleOf(other)}`} ${interim.does}.`;
  if (!draft.notes.includes(note)) draft.notes.push(note);
}

function refuseCycles(waiting: readonly Draft[], waits: ReadonlyMap<Draft, Draft[]>): void {
  for (const cycle of dependencyOrder(waiting, (draft) => waits.get(draft) ?? []).cycles) {
    for (const [index, draft] of cycle.entries()) {
      const wait = draft.waitsFor.find(({ resource }) => resource === cycle[index + 1]);
      if (!wait) continue;
      const message = `It and the ${titleOf(wait.resource)} would each have to change before the other.`;
      draft.graph.refuse(draft, wait.onCycle ?? { message, mend: "Make one of the changes in a deploy of its own." });
    }
  }
}

import { inputsOf, type Value } from "@lxdcdk/core/manifest";
import { groupBy, inverted } from "../model/collections.js";
import { awaitDeletes } from "../provider/proposal.js";
import { allUsersOf, contentsOf, instanceBehind, isRealChange, isRunning, relocationOf } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import { type Draft, runRules } from "./draft.js";
import type { Needs } from "./select.js";

// Deletes come last. This finds those that a change cannot do without, and the changes that a delete relies on.

/** Has each change wait for the deletes that free what it needs. */
export function awaitFreed({ graphs }: PlanContext): void {
  for (const { resources } of graphs) {
    const deleted = resources.filter(({ action }) => action === "delete");
    if (deleted.length === 0) continue;
    const holders = inverted(deleted.map((draft) => [draft, claimsOf(draft, "before")]));
    for (const draft of resources.filter((each) => each.desired && isRealChange(each))) {
      // The server renames and moves most kinds only while nothing uses them.
      const users = relocationOf(draft) ? allUsersOf(draft) : [];
      const freeing = claimsOf(draft, "after").flatMap((claim) => holders.get(claim) ?? []);
      runRules(draft, [() => awaitDeletes(new Set([...users, ...freeing]))]);
    }
  }
}

function claimsOf(draft: Draft, when: "before" | "after"): string[] {
  const { kind, address } = draft;
  const { namedServerWide, parentKind, markerHost } = kind.facts;
  // A listen address, and on some servers a record's name, is taken whichever network or zone has it.
  const claimsName = namedServerWide || (parentKind !== undefined && !markerHost);
  const name = claimsName ? [`name in ${parentKind ?? kind.name} ${address.name}`] : [];
  return [...name, ...(kind.review?.claims?.(draft, when) ?? [])];
}

/** For each delete, the changes that take over from its resource. It is skipped if one of them fails. */
export type Successors = ReadonlyMap<Draft, readonly Draft[]>;

/**
 * Finds what takes over from each deleted resource that values can point at: the new instances of its stack, and the
 * changes that stop pointing at it. While a running instance is deleted, a change that starts to point at a new one
 * waits for that one's files, commands and checks.
 */
export function planHandovers(context: PlanContext, needs: Needs): Successors {
  const { resources } = context;
  const deleted = resources.filter(({ action, kind }) => action === "delete" && kind.attributes?.locators);
  if (deleted.length === 0) return new Map();
  const changed = resources.filter((draft) => draft.desired && isRealChange(draft));
  const isInNewInstance = (draft: Draft): boolean => instanceBehind(draft)?.action === "create";
  const newInstances = changed.filter((draft) => draft.kind.power && draft.action === "create");
  const others = changed.filter((draft) => !isInNewInstance(draft));
  const switching = deleted.some(isRunning) ? awaitNewInstances(others, newInstances, needs) : [];

  const triggered = inverted(changed.map((draft) => [draft, draft.desired?.manifest.triggers ?? []]));
  // A proxy goes on using its old configuration until the commands after its file have run.
  const withFollowers = (draft: Draft): Draft[] => [
    ...withContents((draft.kind.api ? undefined : instanceBehind(draft)) as Draft | undefined),
    ...[draft, ...(triggered.get(draft.desired?.manifest.path ?? "") ?? [])],
  ];
  const edited = others.filter(({ before, edits }) => before && edits.length > 0);
  const newByStack = groupBy(newInstances, ({ desired }) => desired?.stack);
  return new Map(
    deleted.map((draft) => {
      const pointsAtIt = edited.length > 0 ? locatorTest(draft) : () => false;
      const leaving = edited.filter(
        (each) => hidesOldValues(each) || pointsAtIt(each.edits.map(({ before }) => before)),
      );
      const relieving = isRunning(draft) ? (newByStack.get(draft.live?.marker?.stack) ?? []) : [];
      const moving = isRunning(draft) ? [...leaving, ...switching] : leaving;
      return [draft, [...new Set([...moving.flatMap(withFollowers), ...relieving.flatMap(withContents)])]];
    }),
  );
}

/** Returns the changes that start to point at a new instance. */
function awaitNewInstances(changes: readonly Draft[], instances: readonly Draft[], needs: Needs): Draft[] {
  const switching = new Set<Draft>();
  for (const instance of changes.length > 0 ? instances : []) {
    const pointsAtIt = locatorTest(instance);
    for (const draft of changes) {
      if (!needs.get(draft)?.includes(instance) && !pointsAtIt(draft.edits.map(({ after }) => after))) continue;
      switching.add(draft);
      for (const resource of withContents(instance)) draft.waitsFor.push({ resource, isOptional: true });
    }
  }
  return [...switching];
}

function withContents(instance: Draft | undefined): Draft[] {
  return instance ? [instance, ...(contentsOf(instance) as Draft[])].filter(({ action }) => action) : [];
}

/** Nothing records which resource a deploy-time value came from, and a plan cannot see every old value. */
function hidesOldValues({ desired, edits }: Draft): boolean {
  const readsAttributes = inputsOf(desired?.manifest.spec).some(({ $token }) => $token === "attribute");
  return readsAttributes || edits.some(({ secret }) => secret);
}

/** Returns a test for whether some values hold a name or an address of the resource, as a whole word. */
function locatorTest(draft: Draft): (values: readonly (Value | undefined)[]) => boolean {
  const words = draft.kind.attributes?.locators?.(draft).map((text) => text.replace(/\W/g, "\\$&")) ?? [];
  const pattern = new RegExp(`(?<![\\w.-])(${words.join("|")})(?![\\w-])`, "i");
  const holds = (value: unknown): boolean =>
    typeof value === "string"
      ? pattern.test(value)
      : typeof value === "object" && Object.values(value ?? {}).some(holds);
  return (values) => words.length > 0 && holds(values);
}

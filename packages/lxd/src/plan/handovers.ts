import { inputsOf, type Value } from "@lxdcdk/core/manifest";
import { groupBy, inverted } from "../model/collections.js";
import { contentsOf, instanceBehind, isRealChange, isRunning } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";
import type { Needs } from "./select.js";

// Finds what takes over from a resource that is deleted, so that the old one serves until that has succeeded.

/** For each delete, the changes that take over from its resource. It is skipped if one of them fails. */
export type Successors = ReadonlyMap<Draft, readonly Draft[]>;

/**
 * Any resource is succeeded by the changes that may stop pointing at it. A running instance is also succeeded by its
 * stack's newer instances and rollouts, and by the changes that start to point at a newer instance.
 */
export function planHandovers(context: PlanContext, needs: Needs): Successors {
  const deleted = context.resources.filter(({ action, kind }) => action === "delete" && kind.api && kind.attributes);
  const changed = deleted.length > 0 ? [...context.desired.values()].filter(isRealChange) : [];
  if (changed.length === 0) return new Map();
  const serving = deleted.filter(isRunning);
  const instances = [...context.desired.values()].filter(({ kind }) => serving.length > 0 && kind.power);
  const coming = instances.filter((instance) => withContents(instance).some(isNotYetDone));
  const switching = awaitNewInstances(
    changed.filter((draft) => !isInUnprovenInstance(draft)),
    coming,
    needs,
  );
  const ofStack = (drafts: readonly Draft[]) => groupBy(drafts, ({ desired }) => desired?.stack);
  const [comingIn, membersIn] = [ofStack(coming), ofStack(changed.filter(({ desired }) => desired?.membership))];

  const triggered = inverted(changed.map((draft) => [draft, draft.desired?.manifest.triggers ?? []]));
  // A proxy goes on using its old configuration until the commands after its file have run.
  const withFollowers = (draft: Draft): Draft[] => [
    ...withContents((draft.kind.api ? undefined : instanceBehind(draft)) as Draft | undefined),
    ...[draft, ...(triggered.get(draft.desired?.manifest.path ?? "") ?? [])],
  ];
  const edited = changed.filter(({ before, edits }) => before && edits.length > 0);
  const successorsOf = (draft: Draft): Draft[] => {
    const leaving = edited.length > 0 ? edited.filter(mayPointAt(context, draft)).flatMap(withFollowers) : [];
    if (!isRunning(draft)) return leaving;
    const stack = draft.live?.marker?.stack;
    const newer = comingIn.get(stack)?.filter((instance) => !(createdAt(instance) < createdAt(draft))) ?? [];
    return [
      ...leaving,
      ...switching.flatMap(withFollowers),
      ...newer.flatMap(withContents),
      ...(membersIn.get(stack) ?? []),
    ];
  };
  return new Map(deleted.map((draft) => [draft, [...new Set(successorsOf(draft))]]));
}

const createdAt = ({ live }: Draft): number => Date.parse(String(live?.body.created_at));

/** Whether something is made in this deploy, or was begun in an earlier one that failed. */
function isNotYetDone({ action, live }: Draft): boolean {
  return action === "create" || live?.marker?.unfinished !== undefined || live?.marker?.turn === "new";
}

/** New instances may need each other's addresses before any of them can pass its checks. */
function isInUnprovenInstance(draft: Draft): boolean {
  const instance = instanceBehind(draft) as Draft | undefined;
  const hasFailed = ({ kind, live }: Draft): boolean =>
    !!kind.review?.rerunAfter && live?.marker?.unfinished !== undefined;
  const isNew = instance?.action === "create" || instance?.live?.marker?.turn === "new";
  return isNew || (draft.action === "create" && withContents(instance).some(hasFailed));
}

/** Has each change that points at one of these instances wait for all that is in it. Returns those changes. */
function awaitNewInstances(changes: readonly Draft[], instances: readonly Draft[], needs: Needs): Draft[] {
  const switching = new Set<Draft>();
  for (const instance of changes.length > 0 ? instances : []) {
    const holdsIt = locatorTest(instance);
    for (const draft of changes.filter((each) => instanceBehind(each) !== instance)) {
      if (!needs.get(draft)?.includes(instance) && !holdsIt(draft.edits.map(({ after }) => after))) continue;
      switching.add(draft);
      for (const resource of withContents(instance)) draft.waitsFor.push({ resource, isOptional: true });
    }
  }
  return [...switching];
}

function withContents(instance: Draft | undefined): Draft[] {
  return instance ? [instance, ...(contentsOf(instance) as Draft[])].filter(({ action }) => action) : [];
}

/**
 * Returns a test for whether a change's old values may point at a resource. A plan does not see a secret, and nothing
 * records which resource a deploy-time value came from.
 */
function mayPointAt(context: PlanContext, deleted: Draft): (change: Draft) => boolean {
  const holdsIt = locatorTest(deleted);
  return ({ desired, edits }) =>
    edits.some(({ secret, before }) => secret || holdsIt([before])) ||
    inputsOf(desired?.manifest.spec).some(
      (input) => input.$token === "attribute" && context.sourceOf(input)?.kind === deleted.kind,
    );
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

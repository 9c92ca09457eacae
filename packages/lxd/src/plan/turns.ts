import { inputsOf } from "@lxdcdk/core/manifest";
import { groupBy } from "../model/collections.js";
import { disturbs } from "../model/impact.js";
import {
  contentsOf,
  instanceBehind,
  interruptedBy,
  isNew,
  isRealChange,
  isRunning,
  type Membership,
  runsAfterwards,
  titleOf,
} from "../provider/resource.js";
import type { Hook, Turn } from "../provider/turn.js";
import type { PlanContext } from "./context.js";
import { type Draft, requireAction } from "./draft.js";
import { hasPendingCheck, isLeftDown } from "./select.js";

// Decides which members of rollouts, and which instances outside any, take a turn. `batches.ts` puts the turns in order.

/** The member that a resource belongs to or disturbs. An instance outside any rollout is a member by itself. */
export function memberOf(draft: Draft): Membership | Draft | undefined {
  const instance = instanceBehind(draft) as Draft | undefined;
  // What is retained or deleted with its instance is no work in that instance.
  if (instance && !instance.desired) return undefined;
  return (instance ?? draft).desired?.membership ?? instance;
}

export function planTurns(context: PlanContext): Turn<Draft>[] {
  const selected = context.resources.filter((draft) => draft.selected);
  const mayTakeTurn = (draft: Draft): boolean => draft.rolling || !!draft.desired?.membership || hasStage(draft);
  const members = new Set(selected.filter(mayTakeTurn).map(memberOf));
  members.delete(undefined);
  if (members.size === 0) return [];
  for (const draft of selected) noticeSharedInterruption(draft);
  const byMember = groupBy(selected, memberOf);
  return [...members].flatMap((member) => turnOf(context, byMember.get(member) ?? []) ?? []);
}

/** A profile's change can be held back for each member, but not that to a network or the like. */
function noticeSharedInterruption(draft: Draft): void {
  const own = draft.desired?.membership;
  const reached = interruptedBy(draft).flatMap(
    ({ desired }) => (desired?.membership !== own && desired?.membership) || [],
  );
  for (const [{ path }, members] of groupBy(new Set(reached), ({ rollout }) => rollout)) {
    if (members.length < 2) continue;
    draft.graph.notice(draft, {
      message: `This interrupts ${members.length} members of ${path} at once, not one batch at a time.`,
    });
  }
}

const hasStage = ({ live }: Draft): boolean => live?.marker?.turn !== undefined;

function isDisturbing(draft: Draft): boolean {
  return isRealChange(draft) && [draft, ...draft.edits, ...draft.reaches].some(({ impact }) => disturbs(impact));
}

function turnOf(context: PlanContext, drafts: readonly Draft[]): Turn<Draft> | undefined {
  const instances = drafts.filter(({ kind, desired }) => kind.power && desired);
  const membership = instances[0]?.desired?.membership;
  // A volume that several instances mount stops them all, before any of their turns.
  const isDown = instances.some((it) => it.isStoppedEarlier) && !drafts.some((it) => it.rolling && !it.kind.power);
  const state = isDown ? "down" : stateOf(instances);
  const isStarted = instances.some((instance) => !isRunning(instance) && runsAfterwards(instance));
  const hasWork = membership ? drafts.some(isDisturbing) || isStarted : drafts.some((it) => it.rolling && it.action);
  const resumed = instances.filter(hasStage);
  if (!hasWork && resumed.length === 0 && !(membership && instances.some(hasPendingCheck))) return undefined;

  const wasDrained = resumed.length > 0 && resumed.every(({ live }) => live?.marker?.turn === "drained");
  const drains = hasWork && state !== "new" && !wasDrained && instances.some(isRunning);
  const serves = instances.some(runsAfterwards);
  const before = (membership && drains ? hooksOf(context, membership, state, "before") : []).filter(
    ({ instance }) => !(isDown && instance.isStoppedEarlier),
  );
  const after = membership && serves ? hooksOf(context, membership, state, "after") : [];
  const stage = state === "new" ? "new" : wasDrained || before.length > 0 ? "drained" : "open";

  for (const instance of resumed) {
    requireAction(instance, "update");
    instance.notes.push("An earlier deploy took it out of service and did not finish.");
    if (!wasDrained || !serves || after.length > 0) continue;
    const message = "An earlier deploy drained it, and there is no hook to put it back in service.";
    instance.graph.notice(instance, { message, mend: "Undo by hand what the hook before its turn did." });
  }
  const hasChecks = drafts.some(({ kind, desired }) => desired && kind.review?.rerunAfter);
  const isRecorded = membership !== undefined || hasChecks || resumed.length > 0;
  for (const instance of isRecorded ? instances : []) instance.marker &&= { ...instance.marker, turn: stage };
  const changes = drafts.filter(({ action }) => action);
  return { membership, instances, changes, state, isRecorded, stage, before, after };
}

function hooksOf(
  context: PlanContext,
  membership: Membership,
  state: Turn["state"],
  when: "before" | "after",
): Hook<Draft>[] {
  return (membership.member[when] ?? []).flatMap((manifest) => {
    const instance = context.desired.get(manifest.instance);
    // An instance that is made along with a new member has never drained it.
    if (!instance || (state === "new" && (isNew(instance) || !instance.live))) return [];
    if (instance.desired?.membership !== membership) refuseImpossibleHook(context, membership, { manifest, instance });
    else if (!(when === "before" ? isRunning : runsAfterwards)(instance)) return [];
    return { manifest, instance };
  });
}

function stateOf(instances: readonly Draft[]): Turn["state"] {
  if (instances.some(isLeftDown)) return "down";
  if (instances.every(({ action, live }) => action === "create" || live?.marker?.turn === "new")) return "new";
  // Outside a rollout, a stopped instance has a turn only for the sake of another, such as one that mounts its volume.
  return instances.some(isRunning) || !instances[0]?.desired?.membership ? "up" : "down";
}

function refuseImpossibleHook(context: PlanContext, { rollout }: Membership, hook: Hook<Draft>): void {
  const { instance, manifest } = hook;
  const refuse = (message: string, mend?: string): number =>
    context.problems.push({ path: rollout.path, message, mend });
  const start = `Its hooks run in the ${titleOf(instance)}`;
  if (instance.action === "replace") {
    refuse(`${start}, which this plan replaces.`, `Deploy that first, with --only ${manifest.instance}.`);
  } else if (!runsAfterwards(instance)) {
    refuse(`${start}, which is not running.`, "Start it, or deploy it too.");
  }
  const value = context.resolve(manifest.spec);
  if ("missing" in value && !value.later && !value.secret) refuse(`A hook's value cannot be known. ${value.missing}`);
}

/** The changes that should be over before a turn's hooks run: those in their instances, and to what they read. */
export function changesBehindHooks(context: PlanContext, { before, after, membership }: Turn<Draft>): Draft[] {
  const drafts = [...before, ...after].flatMap(({ instance, manifest }) => [
    ...[instance, ...(contentsOf(instance) as Draft[])].filter(({ desired }) => desired),
    ...inputsOf(manifest.spec).flatMap((input) => {
      const source = input.$token === "attribute" && !("value" in context.resolve(input)) && context.sourceOf(input);
      return source || [];
    }),
  ]);
  return [...new Set(drafts)].filter((draft) => draft.action && memberOf(draft) !== membership);
}

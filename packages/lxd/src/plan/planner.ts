import { dependencyOrder, LxdcdkError, type Problem } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT } from "../model/address.js";
import { append } from "../model/collections.js";
import type { Unfinished } from "../model/marker.js";
import { afterInterimStates } from "../provider/interim.js";
import {
  commit,
  recordIntent,
  runSteps,
  type Step,
  type Steps,
  useNewAddress,
  withParentDisk,
} from "../provider/job.js";
import { type Desired, isDesired, isMarkerOnly, isNew, type Resource } from "../provider/resource.js";
import { confirmStored } from "../provider/stored.js";
import { beginTurn, endTurn } from "../provider/turn.js";
import { checkAppName, checkAttributes, checkChanges, refuseNewerMarkers } from "./checks.js";
import { PlanContext, type PlanRequest, type PlanValues } from "./context.js";
import { resolveCycles } from "./cycles.js";
import { awaitFreed } from "./deletes.js";
import { planDesired, planReruns, planRestart } from "./desired.js";
import type { Draft } from "./draft.js";
import { refuseDrift } from "./drift.js";
import { planExports } from "./exports.js";
import { planHandovers } from "./handovers.js";
import { planKept, successorsOfKept } from "./kept.js";
import { carryRenameToUsers, matchDesired } from "./match.js";
import {
  hintAtManualRenames,
  hintAtMoves,
  hintAtPredecessors,
  noticeDamagedMarkers,
  noticeOtherStacks,
  noticeUnwatchedSecrets,
} from "./notices.js";
import { type Order, orderChanges, type Position } from "./order.js";
import { foldIntoParents, planOrphans } from "./orphans.js";
import { changeOf, hideSecretValues, maskedFieldsOf, pendingRestartOf, snapshottedOf } from "./present.js";
import { noticeLosses } from "./restoration.js";
import { desiredNeeds, type Needs, predecessorsOf, select, withDescendants } from "./select.js";
import { reviewSnapshots, snapshotSubjectsOf } from "./snapshots.js";
import { planTurns } from "./turns.js";
import { refuseEmptyBesideTwin, refuseHalfMoved } from "./twins.js";
import { type Change, type PendingRestart, PLAN_VERSION, type Plan } from "./types.js";

/** All changes, with any problems that were found on the way. */
export interface Drafted {
  readonly context: PlanContext;
  readonly needs: Needs;
  readonly order: Order;
}

/** A change with its steps, in its place in the order of work. */
export interface Task extends Position {
  /** Absent: the task does nothing, and is there because others wait through it. */
  readonly change?: Change;
  readonly steps: readonly Step[];
  /** What `--snapshot` takes a snapshot of before the steps. */
  readonly snapshotsOf?: readonly Resource[];
}

/** How far a deploy has come with a resource's change. */
export interface Progress {
  isWritten(resource: Resource): boolean;
  isSkipped(resource: Resource): boolean;
}

/** A plan as the executor runs it. Nothing in it can be altered. */
export interface Program {
  readonly plan: Plan;
  readonly tasks: readonly Task[];
  readonly request: PlanRequest;
  readonly values: PlanValues;
  readonly resources: readonly Resource[];
  /** The instances that wait for a restart, given how far each change has come. */
  pendingRestarts(progress: Progress): PendingRestart[];
  /** The secrets that the selected resources need and this machine lacks. A plan can be shown without them. */
  missingSecrets(): Problem[];
}

/** Works out every change. It reads nothing but the request, and gathers problems instead of throwing them. */
export function draftAll(request: PlanRequest): Drafted {
  const context = new PlanContext(request);
  matchDesired(context);
  const needs = desiredNeeds(context);
  select(context, needs);
  refuseNewerMarkers(context);
  if (request.exports) {
    planExports(context);
    const positions = context.resources.flatMap((resource) =>
      resource.action ? { resource, after: [], late: false } : [],
    );
    return { context, needs, order: { positions, rollouts: [] } };
  }

  const selected = [...context.desired.values()].filter((draft) => draft.selected) as Selected[];
  if (request.restarts) {
    const isNamed = withDescendants(request.restarts);
    for (const draft of selected) planRestart(draft, isNamed(draft.desired.manifest.path));
  } else planChanges(context, selected, needs);
  planReruns(context);

  checkAppName(context);
  checkChanges(context, needs);
  checkAttributes(context);
  for (const check of [refuseEmptyBesideTwin, refuseHalfMoved]) context.graphs.forEach(check);
  if (request.options.onDrift === "fail") refuseDrift(context);
  awaitFreed(context);
  const successors = planHandovers(context, needs);
  resolveCycles(context, needs);
  const order = orderChanges(context, needs, planTurns(context), successors);
  if (request.options.snapshot) reviewSnapshots(context);
  for (const hint of [hintAtMoves, hintAtManualRenames, hintAtPredecessors]) context.graphs.forEach(hint);
  noticeDamagedMarkers(context);
  noticeUnwatchedSecrets(context);
  if (request.options.noticeOtherStacks) noticeOtherStacks(context);
  hideSecretValues(context);
  return { context, needs, order };
}

type Selected = Draft & { desired: Desired };

function planChanges(context: PlanContext, selected: readonly Selected[], needs: Needs): void {
  selected.forEach(carryRenameToUsers);
  const kept = successorsOfKept(context);
  planOrphans(context, kept);
  const { order } = dependencyOrder<Draft>(selected, (draft) => (draft.desired ? predecessorsOf(draft, needs) : []));
  for (const draft of order) if (draft.selected && draft.desired) planDesired(context, draft as Selected);
  planKept(context, kept);
  foldIntoParents(context);
  noticeLosses(context);
}

export function throwProblems({ problems }: PlanContext): void {
  if (problems.length > 0) throw new LxdcdkError(distinct(problems));
}

/** Throws every problem that was found, or returns the program. */
export function conclude({ context, order }: Drafted): Program {
  throwProblems(context);
  const { resources, request } = context;
  for (const draft of resources) Object.freeze(draft);
  const intents = intentsByCause(context);
  const tasks = order.positions.map((position): Task => {
    const { resource: draft, begins = [], ends = [] } = position;
    if (!draft.action) return { steps: [], ...position };
    const own = stepsOf(draft, intents.get(draft));
    const steps = [...begins.flatMap(beginTurn), ...own, ...ends.flatMap(endTurn)].filter((step) => !!step);
    const snapshotsOf = snapshotSubjectsOf(draft);
    return { change: changeOf(context, draft, draft.action), steps, snapshotsOf, ...position };
  });
  const pendingRestarts = (progress: Progress): PendingRestart[] => pendingRestartsOf(context, progress);
  const homes = request.stacks.flatMap(({ selected, manifest, state, home }) =>
    selected && home !== DEFAULT_PROJECT ? { stack: manifest.name, remote: state.remote, project: home } : [],
  );
  const plan: Plan = {
    version: PLAN_VERSION,
    changes: tasks.flatMap(({ change }) => change ?? []),
    pendingRestarts: pendingRestarts({ isWritten: () => true, isSkipped: () => false }),
    notices: distinct(context.notices),
    ...(homes.length > 0 && { homes }),
    ...(context.warnings.length > 0 && { warnings: distinct(context.warnings) }),
    ...(request.options.showMasked && { masked: resources.filter(({ desired }) => desired).flatMap(maskedFieldsOf) }),
    ...(request.options.snapshot && {
      snapshots: [...new Set(tasks.flatMap((it) => it.snapshotsOf ?? []))].map(snapshottedOf),
    }),
    ...(order.rollouts.length > 0 && { rollouts: order.rollouts }),
  };
  const missingSecrets = (): Problem[] => missingSecretsOf(context, tasks);
  return { plan, tasks, request, values: context, resources, pendingRestarts, missingSecrets };
}

function missingSecretsOf(context: PlanContext, tasks: readonly Task[]): Problem[] {
  // A rollback may be run where only some of the secrets are at hand.
  const needsSecrets = ({ selected, desired, action }: Draft): boolean =>
    selected &&
    !context.request.restarts &&
    !context.request.exports &&
    (desired?.rollback === undefined || action !== undefined);
  const inResources = [...context.desired].flatMap(([path, draft]) =>
    (needsSecrets(draft) ? context.missingSecretsOf(draft) : []).map((message) => ({
      path,
      message,
    })),
  );
  const inHooks = tasks
    .flatMap(({ ends = [] }) => ends)
    .flatMap(({ before, after, membership }) => {
      const specs = [...before, ...after].map(({ manifest }) => manifest.spec);
      return context.missingSecretsIn(specs).map((message) => ({ path: membership?.rollout.path, message }));
    });
  const inRemovals = tasks.flatMap(({ resource: { action, live } }) => {
    const { path, commands } = live?.marker ?? {};
    const missing = action === "delete" ? context.missingSecretsIn(commands?.remove ?? null) : [];
    return missing.map((message) => ({ path, message }));
  });
  return distinct([...inResources, ...inHooks, ...inRemovals]);
}

function pendingRestartsOf(context: PlanContext, { isWritten, isSkipped }: Progress): PendingRestart[] {
  return context.resources.flatMap((draft) => {
    if (!draft.after || (draft.rolling && !isSkipped(draft))) return [];
    const fields = draft.pendingRestart.filter((part) =>
      draft.pendingCauses?.get(part)?.some((cause) => !cause || isWritten(cause)),
    );
    return fields.length > 0 ? pendingRestartOf(context, draft, fields) : [];
  });
}

function distinct<Item>(items: readonly Item[]): Item[] {
  return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
}

/** The work that a change causes for another resource. */
interface Intent {
  readonly draft: Draft;
  readonly unfinished: Unfinished;
}

const confirmParent: Step = (job) => job.confirmParent();

/** Wraps a marker's write. A marker on a parent is in the parent's config, which cannot be written during a snapshot. */
function markerSteps({ kind }: Resource, write: Step): Steps {
  return kind.facts.markerHost === "parent" ? [confirmParent, ...withParentDisk("guest", [write])] : [write];
}

function stepsOf(resource: Draft, intents: readonly Intent[] = []): Steps {
  const { kind, action } = resource;
  // The steps of an export write to this machine, so the backup adds them.
  if (action === "export") return [];
  if (isMarkerOnly(resource)) return [action === "rename" && useNewAddress, ...markerSteps(resource, commit)];
  // Before a trigger changes, its command is marked as pending. If the deploy is killed, the next one runs the command.
  const recordIntents: Step = async (job) => {
    if (resource.isConditional && !(await kind.isDue?.(job))) return;
    await Promise.all(
      intents.map(({ draft, unfinished }) => runSteps(job.on(draft), markerSteps(draft, recordIntent(unfinished)))),
    );
  };
  const first = [kind.facts.parentKind !== undefined && confirmParent, intents.length > 0 && recordIntents];
  if (action === "delete")
    return [...first, ...kind.delete(resource), kind.facts.markerHost && ((job) => job.writeHostedMarker(undefined))];
  const isMade = (action === "create" || action === "replace") && isDesired(resource);
  const own = isMade ? kind[action](resource) : kind.update(resource);
  return [
    ...first,
    ...(resource.goesBefore ? [afterInterimStates(resource.goesBefore, own)] : own),
    confirmStored(resource),
  ];
}

/** The intents that each change causes. Unselected resources get theirs too, so that a later deploy does the work. */
function intentsByCause(context: PlanContext): Map<Draft, Intent[]> {
  const intents = new Map<Draft, Intent[]>();
  for (const draft of context.resources) {
    const rollback = draft.desired?.rollback;
    const parent = draft.kind.api ? undefined : draft.graph.parentOf(draft);
    // In a rollback, a command without a marker runs only for its triggers, so that must be on record too.
    const isOnRecord =
      (draft.before && draft.live?.marker) || (rollback !== undefined && parent?.before && !isNew(parent));
    if (!isOnRecord || draft.desired?.adopts) continue;
    const paths = context.request.restarts ? [] : (draft.desired?.manifest.triggers ?? []);
    const triggers = paths.flatMap((path) => context.desired.get(path) ?? []);
    for (const cause of [...triggers, ...causesOfRerun(draft)]) {
      // Until its instance is restored, there is nowhere to record it.
      if (cause.restoration || (parent?.restoration && draft.graph.parentOf(cause as Draft) !== parent)) continue;
      append(intents, cause, { draft, unfinished: { run: true, rollback } });
    }
    const volumes = draft.restoration?.snapshot ? (draft.kind.snapshots?.mounted?.(draft) ?? []) : [];
    for (const cause of volumes.filter(({ restoration }) => restoration?.snapshot))
      append(intents, cause, { draft, unfinished: { restore: true } });
    for (const cause of draft.kind.review?.displacedBy?.(draft) ?? []) {
      append(intents, cause, { draft, unfinished: { create: true } });
    }
  }
  return intents;
}

/** A change that is applied after a command has run again does not mark that command as pending. */
function causesOfRerun(draft: Draft): Resource[] {
  const causes = draft.desired ? (draft.kind.review?.rerunAfter?.(draft) ?? []) : [];
  return causes.filter((cause) => !draft.selected || draft.waitsFor.some(({ resource }) => resource === cause));
}

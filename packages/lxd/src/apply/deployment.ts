import { isDeepStrictEqual } from "node:util";
import { LxdcdkError, type Manifest } from "@lxdcdk/core/manifest";
import { ConnectionError, ServerError } from "../client/index.js";
import { checkoutAt, NO_CHECKOUT } from "../history/checkout.js";
import { remarksOn } from "../history/entries.js";
import { thisHolder } from "../lease/holder.js";
import { type Claimed, Leases } from "../lease/leases.js";
import { type Found, heldBy, type LeaseOptions, LeaseWatch, leasesOf } from "../lease/watch.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { configField, isOn } from "../model/fields.js";
import { type Checkout, historyOf, historyProfilesOf } from "../model/history.js";
import { covers, isPartlyDone, markerChangeBetween, tracelessChangesOf } from "../plan/approval.js";
import type { Program } from "../plan/planner.js";
import { type SavedPlan, savedPlanOf } from "../plan/saved.js";
import type { Consent, Plan } from "../plan/types.js";
import { isRealChange } from "../provider/resource.js";
import type { ApplyOptions, ApplyResult } from "./events.js";
import { checkPreconditions, Executor } from "./executor.js";
import { afterKilledRuns } from "./killed-runs.js";
import { listedLeases, observationsOf, observeAgain, type Prepared } from "./prepared.js";
import { type LeasedRun, runRecorded } from "./recorded.js";
import { expiryFrom } from "./snapshots.js";
import { reviewUndo, undoIfFailed } from "./undo.js";

// Takes a plan from its making to its end: waits for other runs, takes the leases, and plans again if need be.

/** A plan that is ready to be carried out. */
export interface Deployment {
  readonly plan: Plan;
  /**
   * Carries the plan out, once, under the lease of each of its stacks. A change that fails is in the result, and is not
   * thrown.
   */
  apply(options?: ApplyOptions): Promise<ApplyResult>;
  /** The plan as data, for `Engine.planSaved`. */
  save(): SavedPlan;
}

export interface WaitOptions {
  /**
   * If there is something to do while another run holds a lease, wait for that run and plan again. Its unfinished work
   * is then not in the plan.
   * @default the plan only has a notice
   */
  readonly awaitLease?: LeaseOptions;
}

export interface Planner {
  plan(prepared: Prepared): Promise<Program>;
  /** Makes the plan that is compared with the approved one, once the run has its leases. @default `plan` */
  replan?(prepared: Prepared): Promise<Program>;
  /** Absent: the plan cannot be saved. */
  readonly manifest?: Manifest;
  /** The folder of the app, or what is known of its code. */
  readonly checkout?: string | Checkout;
  /** The run leaves the stacks as they are, so it is in no history. */
  readonly isUnrecorded?: boolean;
  readonly rollbackOnFailure?: boolean;
}

export async function planDeployment(
  first: Prepared,
  planner: Planner,
  { awaitLease, onNotice = awaitLease?.onNotice }: WaitOptions & Pick<LeaseOptions, "onNotice">,
): Promise<Deployment> {
  const watch = new LeaseWatch(await thisHolder());
  const folder = typeof planner.checkout === "string" ? planner.checkout : undefined;
  // A caller that waits for leases means to deploy, so git runs while the plan is made.
  const earlyCheckout = awaitLease && checkoutAt(folder);
  for (let prepared = first; ; prepared = await observeAgain(prepared)) {
    const listed = listedLeases(prepared);
    const held = listed.filter((lease) => watch.isHeld(lease));
    const waits = awaitLease !== undefined && held.length > 0;
    if (held.length === 0) prepared = await afterKilledRuns(prepared, listed, { ...awaitLease, onNotice });
    const remarks = remarksOn(prepared.stacks, folder);
    // The other run's unfinished work can be the reason for a refusal.
    const program = await planner.plan(prepared).catch((error: unknown) => {
      if (!waits || !LxdcdkError.is(error)) throw error;
    });
    const hasChanges = Boolean(program?.plan.changes.length);
    if (program && !(waits && hasChanges)) {
      const inFolder = hasChanges ? await (earlyCheckout ?? checkoutAt(folder)) : NO_CHECKOUT;
      const checkout = typeof planner.checkout === "object" ? planner.checkout : inFolder;
      const { notices, ...heading } = await remarks;
      const inUse = [...new Set(held.map(heldBy))].map((message) => ({
        message,
        mend: "The plan may show its unfinished work.",
      }));
      const undoable = planner.rollbackOnFailure && hasChanges ? reviewUndo(program) : [];
      const plan = {
        ...program.plan,
        ...heading,
        notices: [...inUse, ...notices, ...program.plan.notices, ...undoable],
      };
      return new LeasedDeployment(plan, { prepared, program, planner, watch, checkout });
    }
    const stillHeld = async (): Promise<Found[]> =>
      (await leasesOf(claimsOf(prepared))).filter((it) => watch.isHeld(it));
    if (!(await watch.waitFor(stillHeld, awaitLease ?? {})))
      throw new LxdcdkError("The wait for the lease was interrupted.");
  }
}

/**
 * A lease is in its stack's home project. That must be empty to be deleted, renamed or given other features, and may
 * not exist yet, so a plan that changes it has the lease in the default project too.
 */
function claimsOf({ stacks }: Prepared, program?: Program): Claimed[] {
  const projects = program?.resources.filter(({ kind }) => kind.name === "project") ?? [];
  return stacks
    .filter(({ selected }) => selected)
    .map(({ state, manifest: { name }, home }) => {
      const project = projects.find(({ graph, live }) => graph.state === state && live?.address.name === home);
      const isChanged = !project || (isRealChange(project) && home !== DEFAULT_PROJECT);
      // A project without profiles of its own keeps them in the default one.
      const inHome = project && (!isChanged || isOn(project.before?.get(configField("features.profiles"))));
      return {
        client: state.client,
        name,
        home,
        projects: [...(inHome ? [home] : []), ...(isChanged ? [DEFAULT_PROJECT] : [])],
      };
    });
}

const OUTDATED =
  "Another deploy has changed the stack since the plan was made, and there is now more to do than it shows. Plan again.";

/** What a deployment has from its planning. */
interface Planned {
  readonly prepared: Prepared;
  readonly program: Program;
  readonly planner: Planner;
  readonly watch: LeaseWatch;
  readonly checkout: Checkout;
}

class LeasedDeployment implements Deployment {
  readonly #planned: Planned;
  #isSpent = false;

  constructor(
    readonly plan: Plan,
    planned: Planned,
  ) {
    this.#planned = planned;
  }

  readonly save = (): SavedPlan => {
    const { planner, program, checkout } = this.#planned;
    if (!planner.manifest) {
      throw new LxdcdkError(
        "Only the plan of an app can be saved, not a destroy, a release, a restart, a rollback or a restore.",
      );
    }
    return savedPlanOf(program, planner.manifest, checkout);
  };

  readonly apply = async (options: ApplyOptions = {}): Promise<ApplyResult> => {
    const { prepared, program, watch } = this.#planned;
    if (this.#isSpent) throw new LxdcdkError({ message: "This plan has been applied already.", mend: "Plan again." });
    checkPreconditions(program, options.consent);
    if (options.snapshotExpiry !== undefined) expiryFrom(Date.now(), options.snapshotExpiry);
    this.#isSpent = true;
    const observations = observationsOf(prepared);
    if ((this.plan.changes.length === 0 && !changesHistory(prepared)) || options.signal?.aborted)
      return new Executor(program, observations, options).run();

    const leases = new Leases(claimsOf(prepared, program), watch, options);
    const unstarted = new Executor(program, observations, options, leases);
    try {
      // After an interrupted wait, the executor skips every change.
      if (!(await leases.take())) return await unstarted.run();
      const leased = await observeAgain(prepared);
      // A run may have been killed since the plan was made.
      const now = leases.lapsed.length > 0 ? await afterKilledRuns(leased, leases.lapsed, options) : leased;
      const approval = await this.#approve(now, options);
      return await (typeof approval === "string"
        ? unstarted.fail(approval)
        : this.#run(approval, now, leases, options));
    } catch (error) {
      if (!(error instanceof ConnectionError || error instanceof ServerError)) throw error;
      return unstarted.fail(error.message);
    } finally {
      await leases.release();
    }
  };

  /**
   * What to run now that the leases are held, or why nothing may. A change by hand since the plan is left to the checks
   * before each write. Another deploy calls for a new plan.
   */
  async #approve(now: Prepared, options: ApplyOptions): Promise<Approval | string> {
    const { prepared, program, planner } = this.#planned;
    const approved = { program, prepared, consent: options.consent };
    if (isRollbackOutdated(prepared, now))
      return "Another run has changed the history since the rollback was planned. Plan again.";
    const markers = markerChangeBetween(prepared, now);
    if (markers === "none" && tracelessChangesOf(program).length === 0) return approved;

    const { plan, replan = plan } = planner;
    const next = await replan(now).catch((error: unknown) => {
      if (!LxdcdkError.is(error)) throw error;
      return error;
    });
    if (next instanceof Error) return markers === "written" ? `${OUTDATED}\n${next.message}` : approved;
    const isCovered = covers(program, next, markers);
    const isOvertaken = markers === "written" || isPartlyDone(program, next);
    // A delete may be anyone's. Where nobody can be asked about it, the approved changes each find out for themselves.
    if (!isOvertaken && !(markers === "removed" && (isCovered || options.onReplan))) return approved;

    const { consent: given = {}, onReplan = () => (isCovered ? given : undefined) } = options;
    const consent = await onReplan(next.plan, isCovered);
    if (!consent) return OUTDATED;
    checkPreconditions(next, consent);
    return { program: next, prepared: now, consent };
  }

  async #run(
    { program, prepared, consent }: Approval,
    now: Prepared,
    leases: Leases,
    options: ApplyOptions,
  ): Promise<ApplyResult> {
    const { planner, watch, checkout } = this.#planned;
    const run: LeasedRun = { leases, self: watch.self, checkout, options: { ...options, consent } };
    const attempt = (): Promise<ApplyResult> =>
      runRecorded(program, prepared, planner.isUnrecorded ? undefined : now, run);
    const result = await (planner.rollbackOnFailure ? undoIfFailed(program, now, run, attempt) : attempt());
    return program === this.#planned.program ? result : { ...result, replanned: program.plan };
  }
}

interface Approval {
  readonly program: Program;
  /** What the program was planned from. */
  readonly prepared: Prepared;
  readonly consent: Consent | undefined;
}

/** A rollback is recorded, and a stack's history is removed with it, even if nothing else is left to do. */
function changesHistory({ stacks, removal, options }: Prepared): boolean {
  return stacks.some(
    ({ rollback, state, manifest, home }) =>
      rollback || (removal && !options.only && historyProfilesOf(state, manifest.name, home).length > 0),
  );
}

function isRollbackOutdated(then: Prepared, now: Prepared): boolean {
  const newestOf = ({ stacks }: Prepared): unknown[] =>
    stacks.map(
      ({ rollback, state, manifest, home }) => rollback && historyOf(state, manifest.name, home).entries.at(-1)?.time,
    );
  return !isDeepStrictEqual(newestOf(then), newestOf(now));
}

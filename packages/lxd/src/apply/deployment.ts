import { LxdcdkError, type Manifest } from "@lxdcdk/core/manifest";
import { ConnectionError, ServerError } from "../client/index.js";
import { thisHolder } from "../lease/holder.js";
import { type Claimed, Leases } from "../lease/leases.js";
import { type Found, heldBy, type LeaseOptions, LeaseWatch, leasesOf } from "../lease/watch.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { configField, isOn } from "../model/fields.js";
import { leasePrefix } from "../model/lease.js";
import type { Observation } from "../observe/observe.js";
import { covers, isPartlyDone, markerChangeBetween, tracelessChangesOf } from "../plan/approval.js";
import type { PlannedStack, PlanRequest } from "../plan/context.js";
import type { Program } from "../plan/planner.js";
import { type SavedPlan, savedPlanOf } from "../plan/saved.js";
import type { Plan } from "../plan/types.js";
import { isRealChange } from "../provider/resource.js";
import type { ApplyOptions, ApplyResult } from "./events.js";
import { checkPreconditions, Executor } from "./executor.js";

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

/** A request for a plan. Its queries and its steps go to the servers that its stacks were observed on. */
export interface Prepared extends PlanRequest {
  readonly stacks: readonly (PlannedStack & { readonly state: Observation })[];
}

export function observationsOf({ stacks }: Prepared): Observation[] {
  return [...new Set(stacks.map(({ state }) => state))];
}

export interface Planner {
  plan(prepared: Prepared): Promise<Program>;
  /** Makes the plan that is compared with the approved one, once the run has its leases. @default `plan` */
  replan?(prepared: Prepared): Promise<Program>;
  /** Absent: the plan cannot be saved. */
  readonly manifest?: Manifest;
}

export async function planDeployment(
  first: Prepared,
  planner: Planner,
  { awaitLease }: WaitOptions,
): Promise<Deployment> {
  const watch = new LeaseWatch(await thisHolder());
  for (let prepared = first; ; prepared = await observeAgain(prepared)) {
    const held = listedLeases(prepared).filter((lease) => watch.isHeld(lease));
    const waits = awaitLease !== undefined && held.length > 0;
    // The other run's unfinished work can be the reason for a refusal.
    const program = await planner.plan(prepared).catch((error: unknown) => {
      if (!waits || !LxdcdkError.is(error)) throw error;
    });
    if (program && !(waits && program.plan.changes.length > 0))
      return new LeasedDeployment(prepared, program, planner, watch, held);
    const stillHeld = async (): Promise<Found[]> =>
      (await leasesOf(claimsOf(prepared))).filter((it) => watch.isHeld(it));
    if (!(await watch.waitFor(stillHeld, awaitLease ?? {})))
      throw new LxdcdkError("The wait for the lease was interrupted.");
  }
}

async function observeAgain(prepared: Prepared): Promise<Prepared> {
  const pairs = observationsOf(prepared).map(async (state) => [state, await state.again(prepared.kinds)] as const);
  const current = new Map(await Promise.all(pairs));
  return {
    ...prepared,
    stacks: prepared.stacks.map((stack) => ({ ...stack, state: current.get(stack.state) ?? stack.state })),
  };
}

/** The leases that the selected stacks had when their servers were listed. */
function listedLeases({ stacks }: Prepared): Found[] {
  return stacks.flatMap(({ selected, state: { leases, client }, manifest, home }) =>
    leases.flatMap((lease) =>
      selected && lease.address.name.startsWith(leasePrefix(manifest.name, home)) ? { ...lease, client } : [],
    ),
  );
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

class LeasedDeployment implements Deployment {
  readonly plan: Plan;
  readonly #prepared: Prepared;
  readonly #program: Program;
  readonly #planner: Planner;
  readonly #watch: LeaseWatch;
  #isSpent = false;

  constructor(prepared: Prepared, program: Program, planner: Planner, watch: LeaseWatch, held: readonly Found[]) {
    [this.#prepared, this.#program, this.#planner, this.#watch] = [prepared, program, planner, watch];
    const notices = [...new Set(held.map(heldBy))].map((message) => ({
      message,
      mend: "The plan may show its unfinished work.",
    }));
    this.plan = notices.length > 0 ? { ...program.plan, notices: [...notices, ...program.plan.notices] } : program.plan;
  }

  readonly save = (): SavedPlan => {
    const { manifest } = this.#planner;
    if (!manifest)
      throw new LxdcdkError("Only the plan of an app can be saved, not a destroy, a release or a restart.");
    return savedPlanOf(this.#program, manifest);
  };

  readonly apply = async (options: ApplyOptions = {}): Promise<ApplyResult> => {
    if (this.#isSpent) throw new LxdcdkError({ message: "This plan has been applied already.", mend: "Plan again." });
    checkPreconditions(this.#program, options.consent);
    this.#isSpent = true;
    const observations = observationsOf(this.#prepared);
    if (this.plan.changes.length === 0 || options.signal?.aborted)
      return new Executor(this.#program, observations, options).run();

    const leases = new Leases(claimsOf(this.#prepared, this.#program), this.#watch, options);
    const approved = new Executor(this.#program, observations, options, leases);
    try {
      // After an interrupted wait, the executor skips every change.
      return await ((await leases.take()) ? this.#runUnder(leases, approved, options) : approved.run());
    } catch (error) {
      if (!(error instanceof ConnectionError || error instanceof ServerError)) throw error;
      return approved.fail(error.message);
    } finally {
      await leases.release();
    }
  };

  /** A change by hand since the plan is left to the checks before each write. Another deploy calls for a new plan. */
  async #runUnder(leases: Leases, approved: Executor, options: ApplyOptions): Promise<ApplyResult> {
    const now = await observeAgain(this.#prepared);
    const markers = markerChangeBetween(this.#prepared, now);
    if (markers === "none" && tracelessChangesOf(this.#program).length === 0) return approved.run();
    const { plan, replan = plan } = this.#planner;
    const next = await replan(now).catch((error: unknown) => {
      if (!LxdcdkError.is(error)) throw error;
      return error;
    });
    if (next instanceof Error)
      return markers === "written" ? approved.fail(`${OUTDATED}\n${next.message}`) : approved.run();

    const isCovered = covers(this.#program, next, markers);
    const isOvertaken = markers === "written" || isPartlyDone(this.#program, next);
    // A delete may be anyone's. Where nobody can be asked about it, the approved changes each find out for themselves.
    if (!isOvertaken && !(markers === "removed" && (isCovered || options.onReplan))) return approved.run();
    const { consent: given = {}, onReplan = () => (isCovered ? given : undefined) } = options;
    const consent = await onReplan(next.plan, isCovered);
    if (!consent) return approved.fail(OUTDATED);
    checkPreconditions(next, consent);
    const result = await new Executor(next, observationsOf(now), { ...options, consent }, leases).run();
    return { ...result, replanned: next.plan };
  }
}

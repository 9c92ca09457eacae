import { LxdcdkError, type Matcher, pathMatcher } from "@lxdcdk/core/manifest";
import type { Remotes } from "../client/index.js";
import { type Draft, isMarkerOnly } from "../kinds/draft.js";
import type { Job } from "../kinds/job.js";
import type { World } from "../model/live.js";
import type { Observation } from "../observe/observation.js";
import { ConsentError, missingConsent } from "../plan/consent.js";
import type { Planned } from "../plan/planner.js";
import { pendingRestartOf } from "../plan/present.js";
import type { Step } from "../plan/steps.js";
import type { Change } from "../plan/types.js";
import { Access } from "./access.js";
import type { ApplyOptions, ApplyResult, Outcome } from "./events.js";
import { ServerJob } from "./job.js";
import { readOutputs } from "./outputs.js";
import { runSteps } from "./schedule.js";
import { SafetyNet } from "./snapshots.js";
import { Values } from "./values.js";

const DEFAULT_CONCURRENCY = 16;

/** What a plan was made from, beyond what it holds itself. */
export interface Surroundings {
  readonly observations: readonly Observation[];
  readonly remotes: Remotes;
}

/** Carries out one plan. */
export class Executor {
  readonly #access: ReadonlyMap<World, Access>;
  readonly #values: Values;
  readonly #mayAdopt: Matcher;
  readonly #outcomes = new Map<Draft, Outcome>();
  readonly #safetyNet = new SafetyNet();

  constructor(
    private readonly planned: Planned,
    surroundings: Surroundings,
    private readonly options: ApplyOptions,
  ) {
    const { observations, remotes } = surroundings;
    this.#access = new Map(observations.map((world) => [world, new Access(world, remotes, planned.cast.secrets)]));
    this.#mayAdopt = pathMatcher(options.consent?.adopt);
    this.#values = new Values(planned.cast, this.#accessTo, () => planned.changes.size > 0 && !options.signal?.aborted);
  }

  /** Throws unless the plan has all its consent and all its secrets. */
  checkPreconditions(): void {
    const missing = missingConsent(this.planned.plan, this.options.consent ?? {});
    if (missing.length > 0) throw new ConsentError(missing);
    this.#refuseMissingSecrets();
  }

  async run(): Promise<ApplyResult> {
    const { cast, steps, changes } = this.planned;
    const { concurrency = DEFAULT_CONCURRENCY, signal } = this.options;

    await runSteps(steps, {
      concurrency,
      signal,
      run: (step) => this.#run(step),
      skip: ({ draft }, reason) => this.#conclude(draft, "skipped", reason),
    });
    const outcomes = [...changes.keys()].flatMap((draft) => this.#outcomes.get(draft) ?? []);
    const isDone = outcomes.every(({ status }) => status === "done");
    const { outputs, ok } = isDone ? await readOutputs(cast, this.#values) : { outputs: [], ok: false };
    const waiting = cast.drafts.filter((draft) => this.#awaitsRestart(draft));
    const pendingRestarts = waiting.map((draft) => pendingRestartOf(cast, draft));
    return { ok, outcomes, pendingRestarts, outputs, snapshots: this.#safetyNet.snapshots };
  }

  readonly #accessTo = (draft: Draft): Access => this.#access.get(draft.scene.world) as Access;

  #refuseMissingSecrets(): void {
    const { cast } = this.planned;
    const problems = [...cast.declared].flatMap(([path, draft]) =>
      (draft.selected ? cast.missingSecretsOf(draft) : []).map((message) => ({
        path,
        message,
        mend: "Nothing was changed.",
      })),
    );
    if (problems.length > 0) throw new LxdcdkError(problems);
  }

  async #run(step: Step): Promise<boolean> {
    const { draft } = step;
    const { secrets } = this.planned.cast;
    const { onEvent } = this.options;
    const change = this.planned.changes.get(draft) as Change;
    const job = this.#jobFor(draft, change);
    onEvent?.({ type: "started", change });
    try {
      if (!isMarkerOnly(draft) || draft.kind.markerHost === "parent") await job.confirmParent();
      if (this.options.snapshot) await this.#safetyNet.protect(job, this.#accessTo(draft));
      await Promise.all(
        step.intents.map(async ({ draft: other, unfinished }) => {
          const marking = job.on(other);
          await marking.confirmParent();
          await marking.intend(unfinished);
        }),
      );
      await this.#carryOut(job);
    } catch (error) {
      this.#conclude(draft, "failed", secrets.redact(reasonOf(error)));
      return false;
    }
    this.#conclude(draft, "done");
    return true;
  }

  #jobFor(draft: Draft, change: Change): Job {
    const { secrets } = this.planned.cast;
    const { onEvent } = this.options;
    return new ServerJob(draft, this.#accessTo(draft), this.#values, {
      mayAdopt: this.#mayAdopt(change.path),
      progress: (message, percent) =>
        onEvent?.({ type: "progress", change, message: secrets.redact(message), percent }),
      output: (line) => onEvent?.({ type: "output", change, line: secrets.redact(line) }),
    });
  }

  async #carryOut(job: Job): Promise<void> {
    const { draft } = job;
    const { kind, action } = draft;
    if (isMarkerOnly(draft)) await job.commit();
    else if (action === "create") await kind.create(job);
    else if (action === "replace") await kind.replace(job);
    else if (action !== "delete") await kind.update(job);
    else {
      await kind.remove(job);
      if (kind.markerHost) await this.#accessTo(draft).store.writeHostedMarker(draft, undefined);
    }
  }

  #conclude(draft: Draft, status: Outcome["status"], reason?: string): void {
    const outcome = { change: this.planned.changes.get(draft) as Change, status, ...(reason && { reason }) };
    this.#outcomes.set(draft, outcome);
    this.options.onEvent?.({ type: "finished", ...outcome });
  }

  #awaitsRestart(draft: Draft): boolean {
    if (draft.pendingRestart.length === 0 || !draft.after) return false;
    return !draft.rolling || this.#outcomes.get(draft)?.status === "skipped";
  }
}

function reasonOf(error: unknown): string {
  if (LxdcdkError.is(error)) return error.message;
  // Anything else is a fault in lxdcdk, or in the machine that it runs on.
  return error instanceof Error ? `${error.name}: ${error.message}` : String(error);
}

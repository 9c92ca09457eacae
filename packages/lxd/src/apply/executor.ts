import { LxdcdkError, type Matcher, pathMatcher } from "@lxdcdk/core/manifest";
import type { Leases } from "../lease/leases.js";
import { DEFAULT_PROJECT, keyOf } from "../model/address.js";
import type { ServerState } from "../model/live.js";
import type { Observation } from "../observe/observe.js";
import type { Program } from "../plan/planner.js";
import { type Consent, ConsentError, missingConsent } from "../plan/types.js";
import { type Job, runSteps, withDisk } from "../provider/job.js";
import { constructPathOf, type Resource, relocationOf } from "../provider/resource.js";
import type { ApplyOptions, ApplyResult, Outcome, SafetySnapshot } from "./events.js";
import { ServerJob } from "./job.js";
import { type ChangeTask, runTasks } from "./schedule.js";
import type { SnapshotSettings } from "./snapshots.js";
import { Store } from "./store.js";
import { readOutputs, Values } from "./values.js";

const DEFAULT_CONCURRENCY = 16;
const INTERRUPTED = "The deploy was interrupted.";

/** Throws unless the plan has all its consent and all its secrets. */
export function checkPreconditions(program: Program, consent: Consent = {}): void {
  const missing = missingConsent(program.plan, consent);
  if (missing.length > 0) throw new ConsentError(missing);
  const problems = program.missingSecrets().map((problem) => ({ ...problem, mend: "Nothing was changed." }));
  if (problems.length > 0) throw new LxdcdkError(problems);
}

/** Runs the tasks of one program. It decides only when each may start. */
export class Executor {
  readonly #stores: ReadonlyMap<ServerState, Store>;
  readonly #values: Values;
  readonly #mayAdopt: Matcher;
  readonly #outcomes = new Map<Resource, Outcome>();
  readonly #snapshots: SafetySnapshot[] = [];

  constructor(
    private readonly program: Program,
    observations: readonly Observation[],
    private readonly options: ApplyOptions & { readonly snapshots?: SnapshotSettings },
    private readonly leases?: Leases,
  ) {
    const { request, values, plan } = program;
    this.#stores = new Map(observations.map((state) => [state, new Store(state, request.kinds, leases)]));
    this.#mayAdopt = pathMatcher(options.consent?.adopt);
    this.#values = new Values(values, this.#storeOf, () => plan.changes.length > 0 && !options.signal?.aborted);
  }

  async run(): Promise<ApplyResult> {
    const { concurrency = DEFAULT_CONCURRENCY, signal, failFast } = this.options;
    await runTasks(this.program.tasks, {
      concurrency,
      failFast,
      whyHalted: () => this.leases?.loss ?? (signal?.aborted ? INTERRUPTED : undefined),
      run: (task) => this.#run(task),
      skip: (task, reason) => this.#finish(task, "skipped", reason),
    });
    return this.#result();
  }

  /** Starts no change. The first one fails for this reason, and the others are skipped. */
  fail(reason: string): Promise<ApplyResult> {
    const tasks = this.program.tasks.filter((task): task is ChangeTask => task.change !== undefined);
    for (const [index, task] of tasks.entries()) {
      if (index === 0) this.#finish(task, "failed", reason);
      else this.#finish(task, "skipped", "The deploy did not start.");
    }
    return this.#result();
  }

  async #result(): Promise<ApplyResult> {
    const { tasks } = this.program;
    const outcomes = tasks.flatMap(({ resource }) => this.#outcomes.get(resource) ?? []);
    const isDone = outcomes.every(({ status }) => status === "done");
    const { outputs, ok } = isDone ? await readOutputs(this.program, this.#values) : { outputs: [], ok: false };
    const pendingRestarts = this.program.pendingRestarts({
      isWritten: (resource) => this.#storeOf(resource).committed.has(resource),
      isSkipped: (resource) => this.#outcomes.get(resource)?.status === "skipped",
    });
    return { ok, outcomes, pendingRestarts, outputs, snapshots: this.#snapshots };
  }

  readonly #storeOf = ({ graph }: Resource): Store => this.#stores.get(graph.state) as Store;

  async #run(task: ChangeTask): Promise<boolean> {
    const { resource, change, steps, snapshotsOf = [] } = task;
    const { secrets } = this.program.values;
    const { onEvent, snapshots } = this.options;
    const job = new ServerJob(resource, this.#storeOf(resource), this.#values, {
      mayAdopt: this.#mayAdopt(change.path),
      progress: (message, percent) =>
        onEvent?.({ type: "progress", change, message: secrets.redact(message), percent }),
      output: (line) => onEvent?.({ type: "output", change, line: secrets.redact(line) }),
    });
    onEvent?.({ type: "started", change });
    try {
      if (snapshots) for (const subject of snapshotsOf) await this.#snapshot(job, subject, snapshots);
      await runSteps(job, steps);
    } catch (error) {
      this.#finish(task, "failed", secrets.redact(reasonOf(error)));
      return false;
    }
    this.#finish(task, "done");
    return true;
  }

  /** Takes one snapshot of a resource in a deploy, before the first change to it or in it. */
  async #snapshot(job: Job, subject: Resource, { name, expiresAt }: SnapshotSettings): Promise<void> {
    const { client } = job;
    await job.confirmParent();
    await job.once(`snapshot ${keyOf(subject.address)}`, async () => {
      const own = subject === job.resource ? job : job.on(subject);
      const { address, api } = own;
      // The change to an instance or to its volume is over by the time of a change inside it.
      const { resource } = job;
      const isUnchanged = subject === resource || !this.#outcomes.has(subject);
      if (isUnchanged) await own.confirm();
      // Restoring brings back the marker too, which must then still be valid under the new name.
      if (isUnchanged && relocationOf(subject)) await own.recordIntent({ movingTo: subject.address });
      job.progress("taking a snapshot");
      await withDisk(client, address, `snapshot ${name}`, () =>
        client.write("POST", api.url(address, "snapshots"), { name, expires_at: expiresAt }),
      );
      const { flavor } = client.server;
      const restore = [
        flavor === "incus" ? "incus" : "lxc",
        ...(subject.kind.snapshots?.restoreCommand(subject.address, name, `${client.remote}:`, flavor) ?? []),
        ...["--project", address.project ?? DEFAULT_PROJECT],
      ];
      this.#snapshots.push({ path: constructPathOf(subject) ?? "", name, restore });
    });
  }

  #finish({ resource, change }: ChangeTask, status: Outcome["status"], reason?: string): void {
    const outcome = { change, status, ...(reason && { reason }) };
    this.#outcomes.set(resource, outcome);
    this.options.onEvent?.({ type: "finished", ...outcome });
  }
}

function reasonOf(error: unknown): string {
  if (LxdcdkError.is(error)) return error.message;
  // Anything else is a fault in lxdcdk, or in the machine that it runs on.
  return error instanceof Error ? `${error.name}: ${error.message}` : String(error);
}

import { Recorder } from "../history/recorder.js";
import type { Leases } from "../lease/leases.js";
import type { Checkout } from "../model/history.js";
import type { Holder } from "../model/lease.js";
import type { Program } from "../plan/planner.js";
import type { ApplyOptions, ApplyResult } from "./events.js";
import { Executor } from "./executor.js";
import { observationsOf, type Prepared } from "./prepared.js";
import { snapshotSettings } from "./snapshots.js";

/** A run that holds its leases. */
export interface LeasedRun {
  readonly leases: Leases;
  readonly self: Holder;
  readonly checkout: Checkout;
  readonly options: ApplyOptions;
}

/** Runs a program, and records that in the histories of its stacks. `now` has those as they are under the leases. */
export async function runRecorded(
  program: Program,
  prepared: Prepared,
  now: Prepared | undefined,
  run: LeasedRun,
): Promise<ApplyResult> {
  const { leases, self, checkout, options } = run;
  const observations = observationsOf(prepared);
  const time = observations[0]?.client.transport.clock.now ?? Date.now();
  const snapshots =
    (options.snapshot ?? prepared.options.snapshot) ? snapshotSettings(time, options.snapshotExpiry) : undefined;
  const recorders = (now?.stacks ?? [])
    .filter(({ selected }) => selected)
    .map((stack) => {
      const client = stack.state.client.guardedBy(leases.confirm);
      return new Recorder(
        program,
        { stack, client },
        { self, checkout, snapshot: snapshots?.name, onNotice: options.onNotice },
      );
    });

  await Promise.all(recorders.map((recorder) => recorder.begin()));
  const result = await new Executor(program, observations, { ...options, snapshots }, leases).run();
  const statuses = new Map(result.outcomes.map(({ change, status }) => [change, status]));
  await Promise.all(recorders.map((recorder) => recorder.end((change) => statuses.get(change) ?? "skipped")));
  return result;
}

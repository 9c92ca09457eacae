import type { Json, Problem } from "@lxdcdk/core/manifest";
import type { LeaseOptions } from "../lease/watch.js";
import type { Change, Consent, PendingRestart, Plan } from "../plan/types.js";

export interface ApplyOptions extends LeaseOptions {
  /** Without all that the plan needs, `apply` throws a `ConsentError` and writes nothing. */
  readonly consent?: Consent;
  /** How many changes may run at once. @default 16 */
  readonly concurrency?: number;
  /**
   * Snapshot the data that the plan can alter. Only a plan that was made with `snapshot` also keeps what it rebuilds.
   * @default as the plan was made
   */
  readonly snapshot?: boolean;
  /** When the server deletes those snapshots, written as `snapshots.expiry` is: `"7d"`. @default as that key says */
  readonly snapshotExpiry?: string;
  /** Start nothing new after any failure. @default only what waits for the failed change is skipped */
  readonly failFast?: boolean;
  /** Once aborted, nothing new starts; what has started runs to its end. */
  readonly signal?: AbortSignal;
  /** With `rollbackOnFailure`: is given the plan of the rollback, whose events follow. */
  readonly onRollback?: (plan: Plan) => Promise<void> | void;
  readonly onEvent?: (event: ApplyEvent) => void;
  /**
   * Is given the plan that was made again because another run has changed the stacks. It returns the consent to apply
   * that plan, or nothing to stop. `isCovered`: the first plan showed all that this one does.
   * @default the run goes on if the plan is covered
   */
  readonly onReplan?: (plan: Plan, isCovered: boolean) => Promise<Consent | undefined> | Consent | undefined;
}

export type ApplyEvent =
  | { readonly type: "started"; readonly change: Change }
  /** What the change is busy with. A download also says how far it is. */
  | { readonly type: "progress"; readonly change: Change; readonly message: string; readonly percent?: number }
  /** A line that a command wrote in the guest. */
  | { readonly type: "output"; readonly change: Change; readonly line: string }
  | ({ readonly type: "finished" } & Outcome);

export interface Outcome {
  readonly change: Change;
  readonly status: "done" | "failed" | "skipped";
  /** Why it failed or was skipped. May have several lines. */
  readonly reason?: string;
}

export interface ApplyResult {
  /** Every change is done and every output is known. */
  readonly ok: boolean;
  readonly outcomes: readonly Outcome[];
  readonly pendingRestarts: readonly PendingRestart[];
  readonly outputs: readonly OutputValue[];
  readonly snapshots: readonly SafetySnapshot[];
  /** The plan that the outcomes belong to, if it was made again once the run had its lease. */
  readonly replanned?: Plan;
  /** With `rollbackOnFailure`, after a failure: how the rollback went. */
  readonly rollback?: RollbackResult;
}

export interface RollbackResult {
  /** All that the run did has been undone, other than what `notices` name. */
  readonly ok: boolean;
  readonly outcomes: readonly Outcome[];
  /** What was left as it is, or why there was no rollback. */
  readonly notices: readonly Problem[];
}

export interface OutputValue {
  readonly stack: string;
  readonly name: string;
  /** `null` where it is unavailable. */
  readonly value: Json;
  readonly sensitive: boolean;
  readonly description?: string;
  /** Why there is no value. */
  readonly unavailable?: string;
}

export interface SafetySnapshot {
  readonly path: string;
  readonly name: string;
  /** The command that goes back to it, as arguments. */
  readonly restore: readonly string[];
}

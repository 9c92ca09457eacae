import { type Json, LxdcdkError, type Problem, pathMatcher } from "@lxdcdk/core/manifest";
import type { HistoryHeading } from "../model/history.js";
import type { Action, Impact } from "../model/impact.js";

export const PLAN_VERSION = 1;

/** What a deploy would do. Plain data, with no secret in it. */
export interface Plan {
  readonly version: typeof PLAN_VERSION;
  /** In an order in which they could be applied. */
  readonly changes: readonly Change[];
  /** Running instances that will still be waiting for a restart after this plan. */
  readonly pendingRestarts: readonly PendingRestart[];
  readonly notices: readonly Problem[];
  /** What the server may refuse. Absent: there is nothing. */
  readonly warnings?: readonly Problem[];
  /** The home project of each stack that is not in `default`. Absent: there is none. */
  readonly homes?: readonly { readonly stack: string; readonly remote: string; readonly project: string }[];
  /** Live keys that are not changes, and why. Present when `showMasked` was asked for. */
  readonly masked?: readonly MaskedField[];
  /** The rollouts in which a member takes a turn. Absent: there is none. */
  readonly rollouts?: readonly PlannedRollout[];
  /** What is snapshotted before it is changed. Present when `snapshot` was asked for. */
  readonly snapshots?: readonly PlannedSnapshot[];
  /** The newest entry in the history of each stack. Absent: none has a history. */
  readonly lastDeploys?: readonly StackEntry[];
  /** In a rollback: the entry that it goes back to. */
  readonly rollbackTo?: readonly StackEntry[];
}

export interface StackEntry extends HistoryHeading {
  readonly stack: string;
}

export interface PlannedSnapshot extends Subject {
  readonly noun: string;
}

export interface PlannedRollout {
  /** The construct path. */
  readonly path: string;
  /** The turns of one batch run at once, and all must succeed before the next batch starts. */
  readonly batches: readonly (readonly PlannedTurn[])[];
}

export interface PlannedTurn {
  /** The member's construct path. */
  readonly member: string;
  /** `new`: it has never been in service, and holds up no other. `down`: it is stopped, or its last turn did not end. */
  readonly state: "new" | "down" | "up";
  /** For each hook, the construct path of the instance that it runs in. */
  readonly before: readonly string[];
  readonly after: readonly string[];
}

/** Which resource a part of a plan is about. */
export interface Subject {
  readonly stack: string;
  /** The construct path. */
  readonly path: string;
  readonly kind: string;
  readonly remote: string;
  readonly project: string | null;
  readonly pool: string | null;
  readonly parent: string | null;
  readonly name: string;
}

export interface Change extends Subject {
  /** What to call it: "container", "virtual machine", "storage pool". */
  readonly noun: string;
  readonly action: Action;
  /** The worst impact of its fields, of the action, and on the instances it reaches. */
  readonly impact: Impact;
  readonly fields: readonly FieldChange[];
  /** The running instances that a profile's change reaches. */
  readonly reaches: readonly Reach[];
  /** Only the ownership marker is written. */
  readonly markerOnly: boolean;
  /** Whole sentences that explain the change. */
  readonly notes: readonly string[];
  /** What must be agreed to before anything is written. */
  readonly needs: readonly ConsentKind[];
  /** It ends `protect`, or turns off one of the server's `security.protection.*` keys. */
  readonly liftsProtection?: true;
}

export interface FieldChange {
  /** As in `addOverride`: `["config", "limits.cpu"]`, `["devices", "eth0", "network"]`, `["profiles"]`. */
  readonly path: readonly string[];
  /** `null`: not set, hidden, or not known yet. */
  readonly before: Json;
  readonly after: Json;
  /** `drift`: the code is as it was, and someone changed the server. */
  readonly cause: "code" | "drift";
  readonly impact: Impact;
  /** Both sides are hidden. */
  readonly secret?: true;
  /** The new value is known only during the deploy. */
  readonly deferred?: true;
  /** Both sides with a placeholder for each secret and each unknown value. Absent: only `before` and `after` are known. */
  readonly preview?: { readonly before: Json; readonly after: Json };
  readonly note?: string;
}

export interface Reach {
  readonly project: string;
  readonly name: string;
  /** Its construct path, or `null` for an instance that this app does not own. */
  readonly path: string | null;
  readonly impact: Impact;
  /** The keys and devices that change for it. */
  readonly fields: readonly string[];
}

export interface PendingRestart {
  readonly remote: string;
  readonly project: string;
  readonly name: string;
  /** Its construct path, or `null` for an instance that this app does not own. */
  readonly path: string | null;
  /** The keys and devices that wait for the restart. */
  readonly fields: readonly string[];
}

export interface MaskedField extends Subject {
  readonly field: readonly string[];
  /** `null` for a secret. */
  readonly value: Json;
  /** Where the value comes from, such as `inherited from pool "default"`. */
  readonly source: string;
}

export type ConsentKind = "restart" | "allowDataLoss" | "adopt";

/** Construct paths or globs, as given to `--restart`, `--allow-data-loss` and `--adopt`. */
export type Consent = { readonly [Kind in ConsentKind]?: readonly string[] };

export interface PlanOptions {
  /** The names of the stacks to plan. @default all */
  readonly stacks?: readonly string[];
  /** Construct paths or globs: plan only these, and what they depend on. */
  readonly only?: readonly string[];
  /** Construct paths or globs: make these again, though nothing calls for it. */
  readonly replace?: readonly string[];
  /** Construct paths or globs: also carry out the pending restarts of these. */
  readonly restart?: readonly string[];
  /** Also list the keys that were masked. @default false */
  readonly showMasked?: boolean;
  /** `"fail"` refuses a plan that would overwrite an edit made by hand. @default "revert" */
  readonly onDrift?: "revert" | "fail";
  /** Refuse a plan that has a warning, or a field that could not be compared. @default false */
  readonly strict?: boolean;
  /** Give a notice for each stack on the servers that may have left the app. @default false */
  readonly noticeOtherStacks?: boolean;
  /** Snapshot the data that the plan can alter, and keep each instance that it rebuilds. @default false */
  readonly snapshot?: boolean;
}

export interface MissingConsent {
  readonly kind: ConsentKind;
  readonly change: Change;
}

/** What a plan needs and has not been granted. */
export function missingConsent({ changes }: Plan, { restart, allowDataLoss, adopt }: Consent): MissingConsent[] {
  const grants = {
    restart: pathMatcher(restart),
    allowDataLoss: pathMatcher(allowDataLoss),
    adopt: pathMatcher(adopt),
  };
  return changes.flatMap((change) =>
    change.needs.filter((kind) => !grants[kind](change.path)).map((kind) => ({ kind, change })),
  );
}

/** A plan was applied without all the consent that it needs. Nothing has been written. */
export class ConsentError extends LxdcdkError {
  override readonly name: string = "ConsentError";

  constructor(readonly missing: readonly MissingConsent[]) {
    super(missing.map(({ kind, change }) => ({ path: change.path, message: `This needs consent: ${kind}.` })));
  }
}

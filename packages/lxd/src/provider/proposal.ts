import type { Problem } from "@lxdcdk/core/manifest";
import type { Fields, FieldWrite } from "../model/fields.js";
import { fileChecksum } from "../model/file.js";
import type { Impact } from "../model/impact.js";
import { assetIfAny } from "../model/live.js";
import type { Marker } from "../model/marker.js";
import type { Desired, Reached, Resource } from "./resource.js";

/** A refusal or a notice. The planner adds the construct path. */
export type Diagnostic = Pick<Problem, "message" | "field" | "mend">;

/** The properties of a resource that a proposal can replace. */
export const SETTINGS = [
  "address",
  "member",
  "edits",
  "after",
  "hasWork",
  "isConditional",
  "rolling",
  "showsOverwrite",
  "keepsOld",
  "isRecordOnly",
  "isStoppedEarlier",
] as const satisfies readonly (keyof Resource)[];

type Setting = (typeof SETTINGS)[number];

/** What a kind's rule asks of the planner. Each property picked from `Resource` replaces the resource's own. */
export interface Proposal extends Partial<Pick<Resource, Setting>> {
  /** The resource that this is about. @default the one under review */
  readonly for?: Resource;
  /** Fails the plan. */
  readonly refusal?: Diagnostic;
  readonly notice?: Diagnostic;
  /** The server may refuse the change. It fails a strict plan. */
  readonly warning?: Diagnostic;
  /** A notice that a field could not be compared. It fails a strict plan. */
  readonly uncompared?: Diagnostic;
  /** A sentence that explains the change. */
  readonly note?: string;
  /** The change needs at least this action. The planner takes the strongest that anything needs. */
  readonly action?: "update" | "restart" | "move" | "replace" | "release";
  /** The action has at least this impact. */
  readonly impact?: Impact;
  /** Merged into `desired`. */
  readonly desired?: Partial<Pick<Desired, "fields" | "adopts">>;
  /** Merged into the planned marker. */
  readonly marker?: Partial<Marker>;
  /** Added to `pinned`. */
  readonly pin?: Fields;
  /** Added to `reaches`. */
  readonly reach?: Reached;
  /** Parts that are stored already, and wait for a restart. `null` empties `pendingRestart`. */
  readonly pendingRestart?: readonly string[] | null;
  /** Parts that will wait for a restart once the change under review is written. */
  readonly leavesPending?: readonly string[];
  /** The change replaces or removes what is not this app's, though the resource is not adopted. That needs `--adopt`. */
  readonly needsAdoption?: true;
  /** The change ends a protection in a way that its own edits do not show. */
  readonly liftsProtection?: true;
  readonly waitsFor?: Wait;
}

/** Another resource's change must come first. If that one must wait for this one too, the two are in a cycle. */
export interface Wait {
  readonly resource: Resource;
  /** Breaks a cycle. The other resource may also be the one that waits, whose change then takes two writes. */
  readonly interim?: Interim;
  /** The wait is dropped if it is in a cycle that cannot be broken. The server then judges the order. */
  readonly isOptional?: true;
  /** The refusal for a cycle that cannot be broken. */
  readonly onCycle?: Diagnostic;
}

/** A state of the other resource in which this change can go first. The other's own change then ends that state. */
export interface Interim {
  readonly writes: readonly FieldWrite[];
  /** Completes "First, the container "web" …". */
  readonly does: string;
  /** It takes nothing from what is running, so it is not undone if this change fails. */
  readonly isHarmless?: true;
}

export type Proposals = Iterable<Proposal>;

/** A pure function. The planner acts on its proposals only after the last, so a rule never sees the effect of its own. */
export type Rule<Subject = Resource> = (resource: Subject) => Proposals;

export function refuse(refusal: Diagnostic): Proposal {
  return { refusal };
}

export function notice(diagnostic: Diagnostic, subject?: Resource): Proposal {
  return { notice: diagnostic, for: subject };
}

/** Refuses a setting that this server would reject, or drop without a word. `subject` starts the message. */
export function* requireExtension({ graph }: Resource, extension: string, field: string, subject: string): Proposals {
  if (graph.server.extensions.has(extension)) return;
  yield refuse({ field, message: `${subject} needs the API extension ${extension}, which this server lacks.` });
}

/** Has the change wait for the deletes among these, which would otherwise come last. */
export function awaitDeletes(resources: Iterable<Resource>): Proposal[] {
  return [...resources].flatMap((resource) =>
    resource.action === "delete" ? { waitsFor: { resource, isOptional: true } } : [],
  );
}

/** Refuses a change whose source file is missing or altered, where that is to be expected of an earlier version's. */
export function* requireAsset({ graph, desired }: Resource, sha256: string): Proposals {
  if (!desired?.checksAssets) return;
  const file = assetIfAny(graph.state, sha256);
  const found = file === undefined ? {} : graph.query(fileChecksum(file));
  if (!found || found.sha256 === sha256) return;
  yield refuse({
    field: "source",
    message: `Its source must be written again, and ${file === undefined ? "the server does not keep that" : `${file} is missing or has been altered`}.`,
    mend: "Give the code of that version with --app: a checkout's main.ts, or a folder that synth or backup wrote.",
  });
}

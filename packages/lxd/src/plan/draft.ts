import { append, merged } from "../model/collections.js";
import type { FieldId } from "../model/fields.js";
import { type Action, isWorse } from "../model/impact.js";
import { type Interim, type Proposal, type Rule, SETTINGS, type Wait } from "../provider/proposal.js";
import type { Reached, Resource } from "../provider/resource.js";
import type { ResourceGraph } from "./graph.js";

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

/** A resource while the planner works on it. Nothing outside this folder has this type. */
export interface Draft extends Mutable<Resource> {
  readonly graph: ResourceGraph;
  readonly reaches: Reached[];
  notes: string[];
  waitsFor: Wait[];
  /** The changes that this one goes before, by putting their resources in an interim state. */
  goesBefore?: readonly { readonly resource: Draft; readonly interim: Interim }[];
  /** For each part of `pendingRestart`, the changes that store it. `undefined` stands for an earlier deploy. */
  pendingCauses?: Map<string, (Resource | undefined)[]>;
  /** The live fields that are no change, and why. */
  masked?: ReadonlyMap<FieldId, string>;
  needsAdoption?: true;
  liftsProtection?: true;
}

/** Each action includes, or rules out, those after it. */
const PRECEDENCE: readonly Action[] = [
  "release",
  "retain",
  "delete",
  "create",
  "restore",
  "replace",
  "move",
  "rename",
  "adopt",
  "restart",
  "update",
  "export",
];

/** The one place where an action is decided: it is the strongest that anything has required. */
export function requireAction(draft: Draft, action: Action | undefined): void {
  if (action && (!draft.action || PRECEDENCE.indexOf(action) < PRECEDENCE.indexOf(draft.action))) draft.action = action;
}

/** Runs a kind's rules in order, and acts on what each proposes. */
export function runRules<Subject extends Resource>(
  draft: Draft & Subject,
  rules: readonly (Rule<Subject> | undefined)[] = [],
): void {
  for (const rule of rules) {
    // Every resource that a rule can reach is a draft of this plan.
    for (const proposal of [...(rule?.(draft) ?? [])]) accept((proposal.for ?? draft) as Draft, proposal, draft);
  }
}

const REPLACED: ReadonlySet<string> = new Set<keyof Proposal & keyof Draft>([
  ...SETTINGS,
  "needsAdoption",
  "liftsProtection",
]);

function accept(draft: Draft, proposal: Proposal, reviewed: Resource): void {
  const { refusal, notice, note, action, impact, desired, marker, pin, reach, waitsFor } = proposal;
  const { pendingRestart, leavesPending } = proposal;
  const { graph } = draft;
  for (const key in proposal) if (REPLACED.has(key)) Reflect.set(draft, key, Reflect.get(proposal, key));
  requireAction(draft, action);
  if (refusal) graph.refuse(draft, refusal);
  if (notice) graph.notice(draft, notice);
  if (proposal.warning) graph.warn(draft, proposal.warning);
  if (proposal.uncompared) graph.noteUncompared(draft, proposal.uncompared);
  if (note !== undefined) draft.notes.push(note);
  if (impact && isWorse(impact, draft.impact)) draft.impact = impact;
  if (desired) draft.desired &&= { ...draft.desired, ...desired };
  if (marker || proposal.address) draft.marker &&= { ...merged(draft.marker, marker ?? {}), at: draft.address };
  if (pin) graph.pin(draft, pin);
  if (reach) draft.reaches.push(reach);
  if (waitsFor) draft.waitsFor.push(waitsFor);
  if (pendingRestart === null) Object.assign(draft, { pendingRestart: [], pendingCauses: undefined });
  for (const part of pendingRestart ?? []) addPending(draft, part, undefined);
  for (const part of leavesPending ?? []) addPending(draft, part, reviewed);
}

function addPending(draft: Draft, part: string, cause: Resource | undefined): void {
  draft.pendingCauses ??= new Map();
  append(draft.pendingCauses, part, cause);
  draft.pendingRestart = [...draft.pendingCauses.keys()].sort();
}

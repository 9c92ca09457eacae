import type { Json, Problem, Reference, ResourceManifest, Value } from "@lxdcdk/core/manifest";
import type { Action } from "../model/action.js";
import type { Address } from "../model/address.js";
import type { Fields } from "../model/fields.js";
import type { Impact } from "../model/impact.js";
import type { Live, World } from "../model/live.js";
import type { Marker } from "../model/marker.js";
import type { KnownSecrets } from "../model/secret.js";
import type { Kind } from "./kind.js";

/** One resource while a plan is made: what it is, what it is to become, and what that takes. */
export interface Draft {
  readonly kind: Kind;
  readonly scene: Scene;
  /** Where it will be. */
  address: Address;
  live?: Live;
  declared?: Declared;
  /** This plan may change it. */
  selected: boolean;
  /** Absent: nothing is written. */
  action?: Action;
  /** The live fields, with the renames of what they refer to carried out. */
  before?: Fields;
  /** Values copied onto it beforehand, so that a change to what it inherits from does not reach it out of turn. */
  held?: Fields;
  /** The fields once the plan is applied. Absent: it will not exist. */
  after?: Fields;
  /** The marker once the plan is applied. */
  marker?: Marker;
  edits: Edit[];
  /** Of the action itself, whatever its fields. This is what needs consent. */
  impact: Impact;
  /** More than the fields is at stake: a run is owed, or an earlier deploy left work unfinished. */
  hasWork: boolean;
  /** It takes something out of service for a while, so it waits its turn. */
  rolling: boolean;
  /** It replaces or removes what is not this app's, though the resource itself is not adopted. That needs `--adopt`. */
  needsAdoption?: boolean;
  /** The plan shows that the change overwrites or deletes content that lxdcdk may not have written. */
  showsOverwrite?: boolean;
  /** The instance stops being protected because its profiles change. */
  liftsProtection?: boolean;
  /** What it takes over from others, whose changes therefore come first. */
  readonly handovers: Handover[];
  readonly notes: string[];
  /** The running instances that the change reaches. */
  readonly reaches: Reached[];
  /** The keys and devices that are, or will be, waiting for it to restart. */
  pendingRestart: readonly string[];
  readonly masked: { readonly id: string; readonly source: string }[];
}

export interface Declared {
  readonly resource: ResourceManifest;
  readonly app?: string;
  readonly stack: string;
  readonly home: string;
  /** The project that was asked for, from which its references are resolved. */
  readonly project: string;
  /** An empty value means that the field must be unset. */
  wanted: Fields;
  /** Whether a field, or an option such as `image`, is left alone after creation. */
  readonly ignores: (id: string) => boolean;
  /** It exists, and is not this app's. */
  adopts: boolean;
  /** `--replace` names it. */
  readonly mustReplace: boolean;
  /** `--restart` names it. */
  readonly mayRestart: boolean;
}

export interface Edit {
  readonly id: string;
  readonly before?: Value;
  /** Still holds tokens if the value is known only during the deploy. */
  readonly after?: Value;
  readonly cause: "code" | "drift";
  impact: Impact;
  note?: string;
  readonly secret?: boolean;
  /** It is no field of the body, as `running` and `image` are not: the kind carries it out. */
  readonly virtual?: true;
}

export interface Handover {
  readonly giver: Draft;
  /** The refusal, should the giver have to wait for the taker too. */
  readonly impasse: Remark;
}

export interface Reached {
  readonly instance: Draft;
  readonly impact: Impact;
  readonly fields: readonly string[];
}

export interface Link {
  readonly reference: Reference;
  /** Absent: there is no such resource. */
  readonly target?: Draft;
}

export type Resolution =
  | { readonly value: Json }
  /** `later`: the deploy will find out. */
  | { readonly missing: string; readonly later: boolean; readonly secret?: true };

export type Remark = Pick<Problem, "message" | "field" | "mend">;

/** One server's resources, live and declared, as a kind sees them while it reviews a draft. */
export interface Scene {
  readonly world: World;
  readonly drafts: readonly Draft[];
  readonly secrets: KnownSecrets;
  all(kind: string): readonly Draft[];
  /** What will be at an address. `project` may be any from which it can be seen. */
  find(address: Address): Draft | undefined;
  parentOf(draft: Draft): Draft | undefined;
  /** What it refers to or lives in, now or once the plan is applied. */
  links(draft: Draft, when: "before" | "after"): readonly Link[];
  /** What refers to it or lives in it now. */
  users(draft: Draft): readonly Draft[];
  /** Gives it `held` values, which make it a user of what they refer to. */
  hold(draft: Draft, values: Fields): void;
  /** The running instances that use it now, directly or through others. */
  runningUsers(draft: Draft): readonly Draft[];
  /** What a declared value will be, as far as a plan can know. */
  resolve(value: Value): Resolution;
  isSecret(value: Value | undefined): boolean;
  /** Fails the plan. */
  refuse(draft: Draft, remark: Remark): void;
  notice(draft: Draft, remark: Remark): void;
}

/** The construct path, now or when it was last deployed. */
export function constructPathOf(draft: Draft): string | undefined {
  return draft.declared?.resource.path ?? draft.live?.marker?.path;
}

/** As in `container "db"`. */
export function titleOf(draft: Draft): string {
  const { name } = draft.live?.address ?? draft.address;
  return `${draft.kind.noun(draft.after ?? draft.before ?? draft.declared?.wanted)} "${name}"`;
}

/** The first few of some resources, for a message. */
export function titlesOf(drafts: readonly Draft[]): string {
  const shown = drafts.slice(0, 5).map(titleOf);
  if (drafts.length > shown.length) shown.push(`${drafts.length - shown.length} more`);
  return new Intl.ListFormat("en-GB").format(shown);
}

export function isRunning({ kind, live }: Draft): boolean {
  return live !== undefined && kind.isRunning(live);
}

/** It starts afresh: nothing of what is there now lasts. */
export function isNew({ action }: Draft): boolean {
  return action === "create" || action === "replace";
}

/** What is on the server now is deleted, whether or not something takes its place. */
export function isWiped({ action }: Draft): boolean {
  return action === "delete" || action === "replace";
}

/** The plan changes more than the resource's marker. */
export function isRealChange(draft: Draft | undefined): boolean {
  return draft?.action !== undefined && !isMarkerOnly(draft);
}

export function isMarkerOnly({ action, edits, hasWork }: Draft): boolean {
  const leavesResource = action === "update" || action === "adopt" || action === "retain" || action === "release";
  return leavesResource && edits.length === 0 && !hasWork;
}

import { inputsOf, type Json, type Problem } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT } from "../model/address.js";
import { looksLikeCredential, pathOf, sameValue } from "../model/fields.js";
import { type Action, worstOf } from "../model/impact.js";
import { type Marker, SECRET } from "../model/marker.js";
import {
  constructPathOf,
  type Edit,
  instanceBehind,
  isMarkerOnly,
  isNew,
  keepsSecretAt,
  type Reached,
  type Resource,
} from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";
import { liftsServerProtection } from "./masking.js";
import { previewOf } from "./preview.js";
import type {
  Change,
  ConsentKind,
  FieldChange,
  MaskedField,
  PendingRestart,
  PlannedSnapshot,
  Reach,
  Subject,
} from "./types.js";

// Turns drafts into the plain data of a plan, which holds no secret.

export function changeOf(context: PlanContext, draft: Draft, action: Action): Change {
  const { kind, edits, reaches, notes } = draft;
  // A command that names what it removes or restarts is its own consent.
  const isNamed = context.request.removal !== undefined || context.request.restarts !== undefined;
  const inCode = isNamed ? undefined : consentInCode(draft);
  // Node 20 is slow to add properties after a spread.
  return Object.assign(subjectOf(draft), {
    noun: kind.noun(draft.after ?? draft.live?.fields),
    action,
    impact: worstOf([draft, ...edits, ...reaches]),
    fields: [
      ...relocationFields(draft),
      ...[...edits, ...keptPins(draft)].map((edit) => fieldChangeOf(edit, previewOf(context, draft, edit))),
    ],
    reaches: reaches.map((reached) => reachOf(context, reached)),
    markerOnly: isMarkerOnly(draft) && !draft.pinned && !draft.marker?.turn,
    notes: [...notes, ...lifecycleNotes(draft), ...(inCode ? [`It needs no flag, because of ${inCode}: true.`] : [])],
    needs: isNamed ? [] : consentNeededBy(draft, inCode !== undefined),
    ...(liftsProtection(draft) && { liftsProtection: true as const }),
  });
}

function liftsProtection({ live, marker, after, edits, liftsProtection }: Draft): boolean {
  if (!live || live.gone || !after) return false;
  const losesProtect =
    (live.marker?.lifecycle?.protect && !marker?.lifecycle?.protect) ||
    (live.marker?.protectsStack && !marker?.protectsStack && !marker?.retained);
  return losesProtect || liftsProtection || edits.some(liftsServerProtection);
}

/** Lifecycle settings live in the marker alone, yet a reviewer must see it when a safeguard comes or goes. */
function lifecycleNotes({ desired, live, marker, action }: Draft): string[] {
  if (!desired || desired.adopts || !live?.marker || !marker || action === "create") return [];
  const [before, after] = [settingsIn(live.marker), settingsIn(marker)];
  return Object.keys(before).flatMap((setting) => {
    const [from, to] = [before[setting], after[setting]];
    return sameValue(from, to) ? [] : `${setting} changes from ${JSON.stringify(from)} to ${JSON.stringify(to)}.`;
  });
}

const NOTHING: readonly string[] = [];

function settingsIn({ lifecycle = {}, disposable, protectsStack }: Marker): Record<string, unknown> {
  const { protect = false, removalPolicy = "delete", drift = "revert", ignoreChanges = NOTHING } = lifecycle;
  return {
    protect,
    removalPolicy,
    drift,
    ignoreChanges,
    disposable: !!disposable,
    "The stack's protect": !!protectsStack,
  };
}

function subjectOf(draft: Resource): Subject {
  const { kind, project = null, pool = null, parent = null, name } = draft.address;
  const stack = draft.desired?.stack ?? draft.live?.marker?.stack ?? "";
  const { remote } = draft.graph.state;
  return { stack, path: constructPathOf(draft) ?? "", kind, remote, project, pool, parent, name };
}

/** The property with which the code consents to the change's impact. A deleted instance has only its marker. */
function consentInCode(draft: Draft): "allowRestart" | "disposable" | undefined {
  const { impact, desired, live } = draft;
  const behind = instanceBehind(draft);
  const restarted = behind ? [behind] : draft.rolling ? draft.reaches.map(({ instance }) => instance) : [];
  const isAllowed = restarted.length > 0 && restarted.every((it) => it.desired?.manifest.options?.allowRestart);
  if (impact === "restart" && isAllowed) return "allowRestart";
  const isDisposable = desired ? desired.manifest.options?.disposable : live?.marker?.disposable;
  return impact === "data-loss" && isDisposable ? "disposable" : undefined;
}

function consentNeededBy({ desired, impact, needsAdoption }: Draft, isImpactAllowed: boolean): ConsentKind[] {
  const needs: ConsentKind[] = desired?.adopts || needsAdoption ? ["adopt"] : [];
  if (impact === "restart" && !isImpactAllowed) needs.push("restart");
  if (impact === "data-loss" && !isImpactAllowed) needs.push("allowDataLoss");
  return needs;
}

function relocationFields(draft: Draft): FieldChange[] {
  const { live, address, action, impact } = draft;
  if (!live || action === "create") return [];
  const parts = address.parent === undefined ? (["name", "pool", "project", "member"] as const) : (["name"] as const);
  return parts
    .filter((part) => live.address[part] !== address[part])
    .map((part) => ({
      path: [part],
      before: live.address[part] ?? null,
      after: address[part] ?? null,
      cause: "code",
      impact: isNew(draft) ? "none" : impact,
    }));
}

/** Shows the pinned values that stay. They need no edit, though the resource does not have them yet. */
function keptPins(draft: Draft): Edit[] {
  const note = "was inherited until now";
  return [...(draft.pinned ?? [])]
    .filter(([id]) => !draft.edits.some((edit) => edit.id === id))
    .map(([id, after]) => ({
      id,
      after,
      cause: "code",
      impact: "none",
      note,
      secret: keepsSecretAt(draft, id) || draft.graph.secrets.areIn(after),
    }));
}

function fieldChangeOf(
  { id, before = null, after = null, cause, impact, note, secret }: Edit,
  preview: FieldChange["preview"],
): FieldChange {
  const deferred = inputsOf(after).length > 0;
  return {
    path: pathOf(id),
    before: secret || inputsOf(before).length > 0 ? null : (before as Json),
    after: secret || deferred ? null : (after as Json),
    cause,
    impact,
    ...(secret ? { secret } : deferred && { deferred }),
    ...(preview && { preview }),
    ...(note !== undefined && { note }),
  };
}

function reachOf(context: PlanContext, { instance, impact, fields }: Reached): Reach {
  return { ...instanceOf(context, instance), impact, fields };
}

export function snapshottedOf(resource: Resource): PlannedSnapshot {
  return { ...subjectOf(resource), noun: resource.kind.noun(resource.after) };
}

export function pendingRestartOf(context: PlanContext, draft: Draft, fields: readonly string[]): PendingRestart {
  return { remote: draft.graph.state.remote, ...instanceOf(context, draft), fields };
}

function instanceOf(context: PlanContext, draft: Resource): Pick<Reach, "project" | "name" | "path"> {
  const { project = DEFAULT_PROJECT, name } = draft.address;
  const isOurs = draft.desired !== undefined || context.ownerOf(draft) !== undefined;
  return { project, name, path: (isOurs && constructPathOf(draft)) || null };
}

export function maskedFieldsOf(draft: Draft): MaskedField[] {
  return [...(draft.masked ?? [])].map(([id, source]) => {
    const checksums = [draft.live?.marker, draft.marker].map((marker) => marker?.declared[id]);
    const value = draft.before?.get(id) as Json;
    const isHidden =
      checksums.includes(SECRET) ||
      draft.marker?.baseline?.[id] === null ||
      looksLikeCredential(id) ||
      draft.graph.secrets.areIn(value);
    return { ...subjectOf(draft), field: pathOf(id), value: isHidden ? null : value, source };
  });
}

/** Hides each edit, note and message that holds the value of a secret, under whichever key it turns up. */
export function hideSecretValues({ resources, secrets, problems, notices, warnings }: PlanContext): void {
  // The value that a secret field has now is most likely an earlier secret.
  const edits = resources.flatMap((draft) => draft.edits);
  secrets.add(edits.flatMap(({ secret, before }) => (secret && typeof before === "string" ? before : [])));

  const hide = (text: string): string => (secrets.areIn(text) ? secrets.redact(text) : text);
  for (const draft of resources.filter(({ action }) => action)) {
    draft.edits = draft.edits.map((edit) => (secrets.areIn(textsOf(edit)) ? { ...edit, secret: true } : edit));
    draft.notes = draft.notes.map(hide);
  }
  const hideIn = ({ message, mend, ...place }: Problem): Problem => ({
    ...place,
    message: hide(message),
    ...(mend !== undefined && { mend: hide(mend) }),
  });
  for (const list of [problems, notices, warnings])
    for (const [index, each] of list.entries()) list[index] = hideIn(each);
}

/** The sides of an edit that a plan shows, which are those without tokens. */
function textsOf({ before, after }: Edit): unknown[] {
  return [before, after].filter((value) => inputsOf(value).length === 0);
}

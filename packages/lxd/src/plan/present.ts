import { inputsOf, type Json } from "@lxdcdk/core/manifest";
import { looksLikeCredential } from "../kinds/baseline.js";
import { constructPathOf, type Draft, type Edit, isMarkerOnly, isNew, type Reached } from "../kinds/draft.js";
import { keepsSecretAt } from "../kinds/secrecy.js";
import type { Action } from "../model/action.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { pathOf } from "../model/fields.js";
import { worstOf } from "../model/impact.js";
import { SECRET } from "../model/marker.js";
import type { Cast } from "./cast.js";
import { liftsServerProtection } from "./masking.js";
import type { Change, ConsentKind, FieldChange, MaskedField, PendingRestart, Reach, Subject } from "./types.js";

// Turns drafts into the plain data of a plan, which holds no secret.

export function changeOf(cast: Cast, draft: Draft, action: Action): Change {
  const { kind, edits, reaches, notes } = draft;
  const isOwnConsent = cast.request.removal !== undefined;
  return {
    ...subjectOf(draft),
    noun: kind.noun(draft.after ?? draft.live?.fields),
    action,
    impact: worstOf([draft, ...edits, ...reaches]),
    fields: [...relocationFields(draft), ...[...edits, ...takenOver(draft)].map(fieldChangeOf)],
    reaches: reaches.map((reached) => reachOf(cast, reached)),
    markerOnly: isMarkerOnly(draft) && !draft.held,
    notes: [...notes, ...lifecycleNotes(draft)],
    needs: isOwnConsent ? [] : consentNeededBy(draft),
    ...(liftsProtection(draft) && { liftsProtection: true }),
  };
}

function liftsProtection({ live, marker, after, edits, liftsProtection }: Draft): boolean {
  if (!live || live.gone || !after) return false;
  const losesProtect = live.marker?.lifecycle?.protect && !marker?.lifecycle?.protect;
  return losesProtect || liftsProtection || edits.some(liftsServerProtection);
}

/** These settings live in the marker alone, yet a reviewer must see it when a safeguard comes or goes. */
function lifecycleNotes({ declared, live, marker, action }: Draft): string[] {
  if (!declared || declared.adopts || !live?.marker || !marker || action === "create") return [];
  const before: Record<string, unknown> = { ...LIFECYCLE_UNSET, ...live.marker.lifecycle };
  const after: Record<string, unknown> = { ...LIFECYCLE_UNSET, ...marker.lifecycle };
  return Object.keys(LIFECYCLE_UNSET).flatMap((setting) => {
    const [from, to] = [JSON.stringify(before[setting]), JSON.stringify(after[setting])];
    return from === to ? [] : [`${setting} changes from ${from} to ${to}.`];
  });
}

const LIFECYCLE_UNSET = { protect: false, removalPolicy: "delete", drift: "revert", ignoreChanges: [] };

function subjectOf(draft: Draft): Subject {
  const { kind, project = null, pool = null, parent = null, name } = draft.address;
  const stack = draft.declared?.stack ?? draft.live?.marker?.stack ?? "";
  const { remote } = draft.scene.world;
  return { stack, path: constructPathOf(draft) ?? "", kind, remote, project, pool, parent, name };
}

function consentNeededBy({ declared, impact, needsAdoption }: Draft): ConsentKind[] {
  const needs: ConsentKind[] = declared?.adopts || needsAdoption ? ["adopt"] : [];
  if (impact === "restart") needs.push("restart");
  if (impact === "data-loss") needs.push("allowDataLoss");
  return needs;
}

function relocationFields(draft: Draft): FieldChange[] {
  const { live, address, action, impact } = draft;
  if (!live || action === "create") return [];
  const parts = address.parent === undefined ? (["name", "pool", "member"] as const) : (["name"] as const);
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

/** Held values that stay need no edit, but the resource does not have them yet. */
function takenOver(draft: Draft): Edit[] {
  const note = "was inherited until now";
  return [...(draft.held ?? [])]
    .filter(([id]) => !draft.edits.some((edit) => edit.id === id))
    .map(([id, after]) => ({
      id,
      after,
      cause: "code",
      impact: "none",
      note,
      secret: keepsSecretAt(draft, id) || draft.scene.secrets.areIn(after),
    }));
}

function fieldChangeOf({ id, before = null, after = null, cause, impact, note, secret }: Edit): FieldChange {
  const deferred = inputsOf(after).length > 0;
  return {
    path: pathOf(id),
    before: secret || inputsOf(before).length > 0 ? null : (before as Json),
    after: secret || deferred ? null : (after as Json),
    cause,
    impact,
    ...(secret ? { secret } : deferred && { deferred }),
    ...(note !== undefined && { note }),
  };
}

function reachOf(cast: Cast, { instance, impact, fields }: Reached): Reach {
  return { ...instanceOf(cast, instance), impact, fields };
}

export function pendingRestartOf(cast: Cast, draft: Draft): PendingRestart {
  return { remote: draft.scene.world.remote, ...instanceOf(cast, draft), fields: draft.pendingRestart };
}

function instanceOf(cast: Cast, draft: Draft): Pick<Reach, "project" | "name" | "path"> {
  const { project = DEFAULT_PROJECT, name } = draft.address;
  const isOurs = draft.declared !== undefined || cast.ownerOf(draft) !== undefined;
  return { project, name, path: (isOurs && constructPathOf(draft)) || null };
}

export function maskedFieldsOf(draft: Draft): MaskedField[] {
  return draft.masked.map(({ id, source }) => {
    const stamps = [draft.live?.marker, draft.marker].map((marker) => marker?.declared[id]);
    const value = draft.before?.get(id) as Json;
    const isHidden =
      stamps.includes(SECRET) ||
      draft.marker?.baseline?.[id] === null ||
      looksLikeCredential(id) ||
      draft.scene.secrets.areIn(value);
    return { ...subjectOf(draft), field: pathOf(id), value: isHidden ? null : value, source };
  });
}

import type { Value } from "@lxdcdk/core/manifest";
import type { Declared, Draft, Edit } from "../kinds/draft.js";
import type { Kind } from "../kinds/kind.js";
import { isSecretField } from "../kinds/secrecy.js";
import { labelOf, orUnset, pathOf, sameValue } from "../model/fields.js";
import { fingerprint, SECRET } from "../model/marker.js";

/** What the marker records of the fields that were declared when the resource was last written. */
export type Stamps = Readonly<Record<string, string>>;

export function stampOf(draft: Draft, id: string, value: Value): string {
  return isSecretField(draft, id, value) ? SECRET : fingerprint(value);
}

/** Whether the server tells a field's value. The others are compared with their stamps. */
export function isReported(kind: Kind, id: string): boolean {
  return kind.list !== null && (pathOf(id).length > 1 || id === "description" || kind.fields.includes(id));
}

/** The edits that give a new resource its declared fields. */
export function initialEdits(draft: Draft, { wanted }: Declared): Edit[] {
  return [...wanted].flatMap(([id, value]) => (orUnset(value) === undefined ? [] : (codeEdit(draft, id, value) ?? [])));
}

/** The edit that brings a live field to its declared value, if it needs one. */
export function compareDeclared(draft: Draft, id: string, wanted: Value, stamps: Stamps): Edit | undefined {
  const { kind, scene } = draft;
  const stamp = stampOf(draft, id, wanted);
  const codeChanged = stamps[id] !== stamp;
  if (!isReported(kind, id)) {
    const isUnsetEitherWay = stamps[id] === undefined && orUnset(wanted) === undefined;
    return codeChanged && !isUnsetEitherWay && !draft.declared?.adopts ? codeEdit(draft, id, wanted) : undefined;
  }

  const actual = draft.before?.get(id);
  const resolution = scene.resolve(wanted);
  if ("value" in resolution) {
    const { value } = resolution;
    if (sameValue(value, actual)) return undefined;
    if (actual !== undefined && kind.storedAs?.(id, value, actual, codeChanged, draft.before ?? new Map()))
      return undefined;
    // A value from a token may have changed at its source, which is no drift.
    const isDrift = !codeChanged && stamp === fingerprint(value);
    const edit = codeEdit(draft, id, wanted);
    return edit && isDrift ? { ...edit, cause: "drift" } : edit;
  }
  if (!resolution.later && actual !== undefined && (!codeChanged || (resolution.secret && draft.declared?.adopts))) {
    scene.notice(draft, { field: labelOf(id), message: `It is not compared. ${resolution.missing}` });
    return undefined;
  }
  return codeEdit(draft, id, wanted);
}

/** A secret, and a value that only the deploy will know, stay tokens. */
function codeEdit(draft: Draft, id: string, wanted: Value): Edit | undefined {
  const { scene, live } = draft;
  const resolution = scene.resolve(wanted);
  if ("missing" in resolution && !resolution.later && !resolution.secret) {
    scene.refuse(draft, { field: labelOf(id), message: `Its value cannot be known. ${resolution.missing}` });
    return undefined;
  }
  const isSecret = isSecretField(draft, id, wanted);
  const after = "value" in resolution && !isSecret ? orUnset(resolution.value) : wanted;
  const secret = isSecret || live?.marker?.declared[id] === SECRET;
  return { id, before: draft.before?.get(id), after, cause: "code", impact: "none", secret };
}

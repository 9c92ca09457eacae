import type { Value } from "@lxdcdk/core/manifest";
import { deviceOf, type FieldId, labelOf, NO_FIELDS, orUnset, pathOf, sameValue } from "../model/fields.js";
import { checksum, SECRET } from "../model/marker.js";
import type { Kind } from "../provider/kind.js";
import { type Desired, type Edit, keepsSecretAt, type Resource } from "../provider/resource.js";
import type { Draft } from "./draft.js";

/** What the marker records of the fields that were declared when the resource was last written. */
export type Checksums = Readonly<Record<string, string>>;

export function checksumOf(draft: Draft, id: FieldId, value: Value): string {
  return isSecretField(draft, id, value) ? SECRET : checksum(value);
}

/** Whether the server reports a field's value. The others are compared with their checksums. */
export function isReported(kind: Kind, id: FieldId): boolean {
  return (
    kind.api !== undefined &&
    (pathOf(id).length > 1 || id === "description" || !!kind.facts.fields?.some((field) => field === id))
  );
}

/** The edits that give a new resource its declared fields. */
export function initialEdits(draft: Draft, { fields }: Desired): Edit[] {
  return [...fields].flatMap(([id, value]) => (orUnset(value) === undefined ? [] : (codeEdit(draft, id, value) ?? [])));
}

/** The edit that brings a live field to its declared value, if it needs one. */
export function compareField(draft: Draft, id: FieldId, wanted: Value, checksums: Checksums): Edit | undefined {
  const { kind, graph } = draft;
  const sum = checksumOf(draft, id, wanted);
  const codeChanged = checksums[id] !== sum;
  if (!isReported(kind, id)) {
    const isUnsetEitherWay = checksums[id] === undefined && orUnset(wanted) === undefined;
    return codeChanged && !isUnsetEitherWay && !draft.desired?.adopts ? codeEdit(draft, id, wanted) : undefined;
  }

  const actual = draft.before?.get(id);
  const resolution = graph.resolve(wanted);
  if ("value" in resolution) {
    const { value } = resolution;
    if (sameValue(value, actual)) return undefined;
    if (actual !== undefined && kind.schema.storedAs?.(id, value, actual, codeChanged, draft.before ?? NO_FIELDS))
      return undefined;
    // A value from a token may have changed at its source, which is no drift.
    const isDrift = !codeChanged && sum === checksum(value);
    const edit = codeEdit(draft, id, wanted);
    return edit && isDrift ? { ...edit, cause: "drift" } : edit;
  }
  if (!resolution.later && actual !== undefined && (!codeChanged || (resolution.secret && draft.desired?.adopts))) {
    graph.notice(draft, { field: labelOf(id), message: `It is not compared. ${resolution.missing}` });
    return undefined;
  }
  return codeEdit(draft, id, wanted);
}

/** The edit to a declared value. A secret, and a value that only the deploy will know, stay tokens in it. */
function codeEdit(draft: Draft, id: FieldId, wanted: Value): Edit | undefined {
  const { graph, live } = draft;
  const resolution = graph.resolve(wanted);
  if ("missing" in resolution && !resolution.later && !resolution.secret) {
    graph.refuse(draft, { field: labelOf(id), message: `Its value cannot be known. ${resolution.missing}` });
    return undefined;
  }
  const isSecret = isSecretField(draft, id, wanted);
  const after = "value" in resolution && !isSecret ? orUnset(resolution.value) : wanted;
  const secret = isSecret || live?.marker?.declared[id] === SECRET;
  return { id, before: draft.before?.get(id), after, cause: "code", impact: "none", secret };
}

/** Whether a declared value is a secret. An overridden device has its other keys from a profile, as plain text. */
function isSecretField(resource: Resource, id: FieldId, value: Value | undefined): boolean {
  if (resource.graph.isSecret(value)) return true;
  const overrides = resource.desired?.manifest.options?.deviceOverrides;
  return overrides !== undefined && Object.hasOwn(overrides, deviceOf(id) ?? "") && keepsSecretAt(resource, id);
}

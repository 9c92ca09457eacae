import { inputsOf, type Json, type Value } from "@lxdcdk/core/manifest";
import { deviceOf, type FieldId, labelOf, NO_FIELDS, orUnset, pathOf, sameData, sameValue } from "../model/fields.js";
import { checksum, type Marker, SECRET } from "../model/marker.js";
import { isBuiltIn, type Kind } from "../provider/kind.js";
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
    (pathOf(id).length > 1 ||
      !!kind.facts.hasOpenFields ||
      id === "description" ||
      !!kind.facts.fields?.some((field) => field === id))
  );
}

/** The checksums of the declared values that the marker lacks, and that the resource had without being given them. */
export function spelledOutDefaults(draft: Draft, { declared, baseline }: Marker): Checksums {
  const { kind, desired, before = NO_FIELDS, address } = draft;
  const entries: [FieldId, string][] = [];
  for (const [id, value] of desired?.fields ?? []) {
    // A stack owns a built-in resource key by key, so a key that it takes over is recorded.
    if (Object.hasOwn(declared, id) || inputsOf(value).length > 0 || (isBuiltIn(kind, address) && before.has(id)))
      continue;
    // The baseline has the defaults that the server shows.
    const unshown = isReported(kind, id) && !kind.schema.isFixed(id) ? undefined : kind.schema.defaults?.get(id);
    const usual = baseline && Object.hasOwn(baseline, id) ? baseline[id] : unshown;
    if (usual === null || desired?.ignores(id)) continue;
    const isStoredForm = usual !== undefined && kind.schema.storedAs?.(id, value as Json, usual, true, before);
    if (sameValue(value, usual) || isStoredForm) entries.push([id, checksumOf(draft, id, value)]);
  }
  return Object.fromEntries(entries);
}

/** The edits that give a new resource its declared fields. */
export function initialEdits(draft: Draft, { fields }: Desired): Edit[] {
  return [...fields].flatMap(([id, value]) => (orUnset(value) === undefined ? [] : (codeEdit(draft, id, value) ?? [])));
}

/** The edit that brings a live field to its declared value, if it needs one. */
export function compareField(draft: Draft, id: FieldId, wanted: Value, checksums: Checksums): Edit | undefined {
  const { kind, graph } = draft;
  const actual = draft.before?.get(id);
  const isStored = wanted === actual || (sameData(wanted, actual) && inputsOf(wanted).length === 0);
  if (isStored && isReported(kind, id)) return undefined;
  const sum = checksumOf(draft, id, wanted);
  const codeChanged = checksums[id] !== sum;
  if (!isReported(kind, id)) {
    const isUnsetEitherWay = checksums[id] === undefined && orUnset(wanted) === undefined;
    return codeChanged && !isUnsetEitherWay && !draft.desired?.adopts ? codeEdit(draft, id, wanted) : undefined;
  }

  const resolution = graph.resolve(wanted);
  if ("value" in resolution) {
    const { value } = resolution;
    // A key that is used only at creation is often not stored while it has its default.
    const effective = actual ?? (kind.schema.isFixed(id) ? kind.schema.defaults?.get(id) : undefined);
    if (sameValue(value, actual) || sameValue(value, effective)) return undefined;
    if (actual !== undefined && kind.schema.storedAs?.(id, value, actual, codeChanged, draft.before ?? NO_FIELDS))
      return undefined;
    // A value from a token may have changed at its source, which is no drift.
    const isDrift = !codeChanged && sum === checksum(value);
    const edit = codeEdit(draft, id, wanted);
    return edit && isDrift ? { ...edit, cause: "drift" } : edit;
  }
  if (!resolution.later && actual !== undefined && (!codeChanged || (resolution.secret && draft.desired?.adopts))) {
    graph.noteUncompared(draft, { field: labelOf(id), message: `It is not compared. ${resolution.missing}` });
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

import { isToken, LxdcdkError, type Value } from "@lxdcdk/core/manifest";
import { type FieldId, labelOf, pathOf } from "../model/fields.js";
import type { Step } from "./job.js";
import type { Resource } from "./resource.js";

// The servers answer "success" to a request with a field that they do not know, and drop that field.

const hasValue = (value: unknown): boolean =>
  typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);

/** The keys that the entries of a list have a value in. */
function entryKeysOf(list: Value | undefined): string[] {
  const entries = Array.isArray(list)
    ? list.filter((entry) => typeof entry === "object" && entry !== null && !isToken(entry))
    : [];
  return [
    ...new Set(
      entries.flatMap((entry) => Object.entries(entry).flatMap(([key, value]) => (hasValue(value) ? key : []))),
    ),
  ];
}

/** A server refuses a key of a config or a device that it does not store. Other fields, and those of list entries, it drops. */
function mayBeDropped({ kind: { facts } }: Resource, id: FieldId, value: Value | undefined): boolean {
  const [field = "", ...below] = pathOf(id);
  if (!hasValue(value) || facts.requestFields?.includes(field)) return false;
  if (below.length > 0) return field === "devices" && !facts.otherFields?.includes(field);
  return entryKeysOf(value).length > 0 || !(field === "description" || facts.fields?.some((each) => each === field));
}

/** Fails a change whose fields the server did not store. It reads the resource only where that can happen. */
export function confirmStored(resource: Resource): Step | undefined {
  const { kind, desired, edits } = resource;
  const written = edits.filter(
    ({ id, after, virtual }) => !virtual && desired?.fields.has(id) && mayBeDropped(resource, id, after),
  );
  if (!kind.api || written.length === 0) return undefined;
  return async (job) => {
    const live = await job.read();
    const dropped = written.flatMap(({ id, after }) => {
      const stored = (live?.fields.get(id) ?? live?.body[id]) as Value | undefined;
      if (stored === undefined) return { id, label: labelOf(id) };
      return entryKeysOf(after).flatMap((key) =>
        entryKeysOf(stored).includes(key) ? [] : { id, label: `${key} in ${id}` },
      );
    });
    if (!live || dropped.length === 0) return;
    // With its checksum on record, the next plan would take the field to be deployed.
    await job.modify(({ marker }) => {
      const declared = Object.entries(marker?.declared ?? {}).filter(([id]) => !dropped.some((each) => each.id === id));
      return { marker: marker && { ...marker, declared: Object.fromEntries(declared) } };
    });
    throw new LxdcdkError({
      message: `The server took the change, but did not store ${dropped.map(({ label }) => label).join(", ")}.`,
      mend: "Remove that from the code, or upgrade the server.",
    });
  };
}

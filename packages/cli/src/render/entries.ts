import { CATALOG, type FieldProperties, type KindFacts } from "@lxdcdk/core/catalog";
import type { Json } from "@lxdcdk/core/manifest";
import { diffArrays } from "diff/lib/diff/array.js";
import { count, type Line, toned } from "./text.js";
import { inlineValue } from "./value.js";

// A list of rules, ports or the like, item by item and in the words of the construct's properties.

/** The properties of the entries of a field, if that is a list of objects. */
export function entryPropertiesOf(kind: string, path: readonly string[]): FieldProperties | undefined {
  const { properties = {} }: Partial<KindFacts> = Object.values(CATALOG).find(({ name }) => name === kind) ?? {};
  const fields = Object.values(properties).filter((property) => "field" in property);
  return fields.find(({ field }) => field === path.join())?.entries;
}

export function renderEntries(properties: FieldProperties, before: Json, after: Json): Line[] {
  const [old = [], current = []] = [before, after].map((list) =>
    Array.isArray(list) ? list.map((it) => describeEntry(properties, it)) : [],
  );
  const parts = diffArrays(old, current);
  const changed = parts.flatMap(({ added, removed, value }) =>
    added || removed ? value.map((text): Line => [toned(added ? "green" : "red", `${added ? "+" : "-"} ${text}`)]) : [],
  );
  const same = parts.flatMap(({ added, removed, value }) => (added || removed ? [] : value)).length;
  return same > 0 ? [...changed, [toned("dim", `  (${count(same, "item")} unchanged)`)]] : changed;
}

/** The server fills in blank fields and defaults, so both sides leave those out. */
function describeEntry(properties: FieldProperties, entry: Json): string {
  if (typeof entry !== "object" || entry === null || Array.isArray(entry)) return inlineValue(entry);
  const fields = new Map(Object.entries(entry));
  const known = Object.entries(properties).map(([name, { field, default: usual }]) => ({ name, field, usual }));
  const others = [...fields.keys()].filter((field) => !known.some((it) => it.field === field)).sort();
  return [...known, ...others.map((field) => ({ name: field, field, usual: undefined }))]
    .flatMap(({ name, field, usual }) => {
      const value = fields.get(field);
      // The protocol of a port has a default, but reads oddly without it.
      return !value || (value === usual && field !== "protocol") ? [] : `${name}: ${inlineValue(value)}`;
    })
    .join(", ");
}

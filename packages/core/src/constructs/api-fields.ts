import * as z from "zod/mini";
import type { KindFacts } from "../catalog/index.js";
import { isPlainObject, isToken } from "../manifest/index.js";
import { didYouMean } from "../manifest/suggest.js";
import type { ResourceBuilder } from "./builder.js";
import type { Shape } from "./props.js";
import { checkProps, objectOf, satisfying } from "./props.js";

/** The fields of the entries of each list in a spec, as the servers' API has them. */
export type ApiLists = Readonly<Record<string, Shape>>;

export const apiText = satisfying("a string", (value) => typeof value === "string" || isToken(value));

/** A condition of a rule, which fits all traffic if it is blank. */
export const apiCondition = satisfying(
  "a string, with commas between its items",
  (value) => isToken(value) || value === "" || (typeof value === "string" && /[^\s,]/.test(value)),
);

/** Reports what overrides have put in a spec's lists that the server would drop or misread. */
export function checkEntries(
  builder: ResourceBuilder,
  spec: Readonly<Record<string, unknown>>,
  lists: ApiLists,
  unchecked: ReadonlySet<unknown>,
): void {
  for (const [list, shape] of Object.entries(lists)) {
    // The servers take `null` as absent.
    const nullable = Object.fromEntries(Object.entries(shape).map(([key, schema]) => [key, z.nullable(schema)]));
    const entries = spec[list];
    const problems = checkProps(objectOf({ [list]: z.array(objectOf(nullable)) }), { [list]: entries });
    for (const { field, message, mend, unusable } of problems) {
      if (unusable !== undefined || !unchecked.has(list))
        builder.error(field, unusable === undefined ? DROPPED : message, mend);
    }
    for (const [index, entry] of Array.isArray(entries) ? entries.entries() : []) {
      for (const [key, value] of isPlainObject(entry) ? Object.entries(entry) : []) {
        if (value !== "" || shape[key] !== apiCondition) continue;
        const message = "The server takes an empty value to mean any.";
        builder.warn(`${list}.${index}.${key}`, message, "If that is meant, override it with null.");
      }
    }
  }
}

const DROPPED = "The server has no such field, and would drop it without an error.";

const UNCHECKED = "If the field is newer than lxdcdk, give addOverride `{ unchecked: true }`.";

/** The top-level fields of a kind's API, other than its name and devices. */
export function apiFieldsOf({
  fields = [],
  otherFields = [],
  requestFields = [],
  properties = {},
}: KindFacts): string[] {
  const ofProperties = Object.values(properties).flatMap((property) => ("field" in property ? property.field : []));
  return [...new Set(["description", "config", ...fields, ...otherFields, ...requestFields, ...ofProperties])];
}

/** Reports a top-level field that an override has set, and that the kind's API does not have. */
export function checkField(builder: ResourceBuilder, field: string, properties: readonly string[]): void {
  const known = [...apiFieldsOf(builder.facts), builder.facts.nameField ?? "name", ...Object.keys(builder.spec)];
  if (known.includes(field) || builder.facts.hasOpenFields) return;
  builder.error(field, DROPPED, mendOfField(field, known, properties));
}

function mendOfField(field: string, known: readonly string[], properties: readonly string[]): string {
  if (field.includes(".")) return `For a config key, the path is ["config", ${JSON.stringify(field)}].`;
  if (field === "lifecycle") return "Use the properties `protect`, `removalPolicy` and `ignoreChanges`.";
  const closest = didYouMean(field, known);
  if (closest) return closest;
  if (properties.includes(field))
    return `Use the property \`${field}\`, or override what it sets in "config" or "devices".`;
  return UNCHECKED;
}

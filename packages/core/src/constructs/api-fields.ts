import * as z from "zod/mini";
import { isToken } from "../manifest/index.js";
import { didYouMean } from "../synth/suggest.js";
import { isPlainObject } from "../synth/values.js";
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
export function checkEntries(builder: ResourceBuilder, spec: Readonly<Record<string, unknown>>, lists: ApiLists): void {
  for (const [list, shape] of Object.entries(lists)) {
    // The servers take `null` as absent.
    const nullable = Object.fromEntries(Object.entries(shape).map(([key, schema]) => [key, z.nullable(schema)]));
    const entries = spec[list];
    const problems = checkProps(objectOf({ [list]: z.array(objectOf(nullable)) }), { [list]: entries });
    for (const { field, message, mend, unusable } of problems) {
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

/**
 * Reports a top-level field that no server has: a misspelt one, a config key, or one of the construct's own properties.
 * Any other may be newer than lxdcdk.
 */
export function checkField(
  builder: ResourceBuilder,
  field: string,
  lists: ApiLists,
  properties: readonly string[],
): void {
  const known = ["description", "config", "devices", ...Object.keys(lists), ...Object.keys(builder.spec)];
  if (known.includes(field)) return;
  const mend = field.includes(".")
    ? `For a config key, the path is ["config", ${JSON.stringify(field)}].`
    : (didYouMean(field, known) ?? (properties.includes(field) ? `Use the property \`${field}\`.` : undefined));
  if (mend !== undefined || /[A-Z]/.test(field)) builder.error(field, DROPPED, mend);
}

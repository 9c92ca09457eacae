import * as z from "zod/mini";
import { isPlainObject } from "./value.js";

type Schema = z.core.$ZodType;

/**
 * A quick test for valid data with no unknown key. If it fails, only `safeParse` can tell whether anything is wrong.
 * It is quicker than zod since it visits the keys of the data, and not the many optional keys of the schema.
 * It sees unknown keys only through the types below, and knows nothing of defaults, transforms or exclusive unions.
 */
export function fits(schema: Schema, value: unknown): boolean {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if (def.checks?.length || "check" in def) return z.validate(schema, value);
  switch (def.type) {
    case "string":
      return typeof value === "string";
    case "optional":
      return value === undefined || fits(def.innerType, value);
    case "union":
      return def.options.some((option) => fits(option, value));
    case "array":
      return Array.isArray(value) && [...value].every((item) => fits(def.element, item));
    case "record":
      return everyEntry(value, (key, item) => fits(def.keyType, key) && fits(def.valueType, item));
    case "object": {
      const { shape, catchall } = def;
      const fitsKey = (key: string, item: unknown): boolean => {
        const inner = Object.hasOwn(shape, key) ? shape[key] : catchall;
        return inner !== undefined && fits(inner, item);
      };
      return everyEntry(value, fitsKey) && requiredKeysOf(shape).every((key) => Object.hasOwn(value as object, key));
    }
    default:
      return z.validate(schema, value);
  }
}

/** zod leaves the key "__proto__" out of what it returns, so data with that key is not taken as it is. */
function everyEntry(value: unknown, test: (key: string, item: unknown) => boolean): boolean {
  return isPlainObject(value) && Object.keys(value).every((key) => key !== "__proto__" && test(key, value[key]));
}

const REQUIRED = new WeakMap<z.core.$ZodShape, string[]>();

function requiredKeysOf(shape: z.core.$ZodShape): string[] {
  const keys = REQUIRED.get(shape) ?? Object.keys(shape).filter((key) => shape[key]?._zod.def.type !== "optional");
  REQUIRED.set(shape, keys);
  return keys;
}

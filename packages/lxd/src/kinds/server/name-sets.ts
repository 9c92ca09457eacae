import type { Json, Reference, Spec, Value } from "@lxdcdk/core/manifest";

/** Whether two lists hold the same items. The servers keep no order in them. */
export function sameItems(one: Json, other: Value, textOf: (item: never) => string = String): boolean {
  if (!Array.isArray(one) || !Array.isArray(other)) return false;
  const [first, second] = [one, other].map((items) => JSON.stringify((items as never[]).map(textOf).sort()));
  return first === second;
}

export function namesIn(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === "string") : [];
}

/** The references of a field that lists names. */
export function listedReferences(kind: string, field: string): (spec: Spec) => Reference[] {
  return (spec) => namesIn(spec[field]).map((name) => ({ kind, name, field: [field] }));
}

import type { Value } from "../../manifest/index.js";
import type { ResourceBuilder } from "../builder.js";

/** One item of a list in the API's spelling, without the fields that the servers take as absent. */
export function entryOf(fields: Readonly<Record<string, Value | undefined>>): Value {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value)) as Value;
}

/** The servers refuse a list that holds one thing twice. `items` are what is compared of each. */
export function reportRepeats(
  builder: ResourceBuilder,
  items: readonly unknown[],
  fieldAt: (index: number) => string,
): void {
  const seen = new Map<string, number>();
  for (const [index, item] of items.entries()) {
    const key = JSON.stringify(item);
    const earlier = seen.get(key);
    if (earlier === undefined) seen.set(key, index);
    else builder.error(fieldAt(index), `This is the same as ${fieldAt(earlier)}.`);
  }
}

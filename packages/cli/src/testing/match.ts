import { inspect, types } from "node:util";
import { didYouMean, LxdcdkError, type ResourceManifest, sortKeys } from "@lxdcdk/core/manifest";
import { parseText } from "@lxdcdk/core/synth";

/**
 * What a value must be. An object names only the keys that matter, a list has every item in order, and `undefined`
 * means absent. Numbers and booleans also match the text that LXD stores for them.
 */
export type Pattern =
  | string
  | number
  | boolean
  | null
  | undefined
  | RegExp
  | ((value: unknown) => boolean)
  | readonly Pattern[]
  | { readonly [key: string]: Pattern };

/** A part of a resource, laid out as in a snapshot. */
export type ResourcePattern = { readonly [Field in keyof ResourceManifest]?: Pattern };

/** One way in which a value is not what a pattern asks for. */
export interface Mismatch {
  readonly field: string;
  readonly expected: Pattern;
  readonly actual: unknown;
}

export function mismatches(expected: Pattern, actual: unknown, path: readonly string[] = []): Mismatch[] {
  const unless = (fits: boolean): Mismatch[] => (fits ? [] : [{ field: path.join("."), expected, actual }]);
  if (typeof expected === "function") return unless(expected(actual));
  if (types.isRegExp(expected)) return unless(typeof actual === "string" && actual.search(expected) >= 0);
  if (typeof expected === "string") {
    const text = parseText(expected) ?? expected;
    return unless(typeof text === "string" ? text === actual : sameToken(text, actual));
  }
  if (expected === undefined || expected === null) return unless(expected === actual);
  if (typeof expected !== "object") return unless(expected === actual || String(expected) === actual);

  const entries = Object.entries(expected);
  const hasShape = Array.isArray(expected)
    ? Array.isArray(actual) && actual.length === expected.length
    : actual === undefined
      ? entries.length > 0
      : typeof actual === "object" && actual !== null;
  if (!hasShape) return unless(false);
  const fields = new Map(Object.entries(actual ?? {}));
  return entries.flatMap(([key, item]) => mismatches(item, fields.get(key), [...path, key]));
}

function sameToken(token: object, actual: unknown): boolean {
  return JSON.stringify(sortKeys(token)) === JSON.stringify(actual);
}

const FIELDS = Object.keys({
  ...{ path: 0, kind: 0, name: 0, project: 0, pool: 0, parent: 0, target: 0 },
  ...{ spec: 0, options: 0, lifecycle: 0, dependsOn: 0, triggers: 0 },
} satisfies Record<keyof ResourceManifest, 0>);

/** A pattern that can never match would let "there are none" pass for the wrong reason. */
export function checkPattern(pattern: ResourcePattern): void {
  const unknown = Object.keys(pattern).find((field) => !FIELDS.includes(field));
  if (unknown !== undefined) {
    const mend = didYouMean(unknown, FIELDS) ?? `Its fields are ${FIELDS.join(", ")}. Config and devices are in spec.`;
    throw new LxdcdkError({ message: `A resource has no field "${unknown}".`, mend });
  }
  if (pattern.kind === "container" || pattern.kind === "virtual-machine") {
    const mend = `Write { kind: "instance", spec: { type: "${pattern.kind}" } }.`;
    throw new LxdcdkError({ message: `No resource has the kind "${pattern.kind}".`, mend });
  }
}

export function show(value: unknown): string {
  if (value === undefined) return "nothing";
  return inspect(value, { depth: 8, breakLength: Number.POSITIVE_INFINITY, compact: true, maxStringLength: 200 });
}

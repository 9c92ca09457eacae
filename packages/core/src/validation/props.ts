import * as z from "zod/mini";
import type { Problem } from "../manifest/index.js";
import { hasToken } from "../tokens/encoding.js";
import { describeValue } from "../tokens/resolve.js";
import { didYouMean } from "./suggest.js";

/** The schema of each property. */
export type Shape = Readonly<Record<string, z.ZodMiniType>>;

/** An object with the given properties and no others. Those in `required` must be present. */
export function fields(optional: Shape, required: Shape = {}): z.ZodMiniType {
  const shape = Object.fromEntries(Object.entries(optional).map(([key, schema]) => [key, z.optional(schema)]));
  return z.strictObject({ ...shape, ...required });
}

/** Whatever passes a test. `expected` completes "Expected …". */
export function satisfying(expected: string, test: (value: unknown) => boolean): z.ZodMiniType {
  return z.custom(test, { params: { expected } });
}

/** The same schema for each key of an object. */
export function shapeOf(keys: object, schema: z.ZodMiniType): Shape {
  return Object.fromEntries(Object.keys(keys).map((key) => [key, schema]));
}

export function recordOf(schema: z.ZodMiniType): z.ZodMiniType {
  return z.record(z.string(), schema);
}

const isScalar = (value: unknown): boolean =>
  typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);

/** Text that may hold tokens. */
export const text = z.string();
export const flag = z.boolean();
export const scalar = satisfying("a string, number or boolean", isScalar);
export const seconds = satisfying(
  "a positive number of seconds",
  (value) => Number.isFinite(value) && Number(value) > 0,
);
/** LXD's own keys and their values. */
export const keyValues = recordOf(z.optional(scalar));
/** Text that is needed before anything is deployed, such as a name. */
export const fixedText = satisfying(
  "a string that is not empty and is known at synthesis",
  (value) => typeof value === "string" && value !== "" && !hasToken(value),
);

/** A construct of the given kind, or its name. */
export function reference(kind: string): z.ZodMiniType {
  return satisfying(`a construct of kind "${kind}" or its name`, (value) =>
    typeof value === "string" ? value !== "" && !hasToken(value) : (value as { kind?: unknown } | null)?.kind === kind,
  );
}

export interface PropsProblem extends Problem {
  /** The top-level property that cannot be used. Absent: there is only an extra property, which harms no other. */
  readonly unusable?: string;
}

/** Everything that is wrong with the shape of a construct's properties. */
export function checkProps(schema: z.ZodMiniType, props: unknown): PropsProblem[] {
  if (schema.safeParse(props).success) return [];
  // Only while an issue is raw does it say which schema found it.
  const knownKeys = new Map<string[], string[]>();
  const error = (issue: z.core.$ZodRawIssue): undefined => {
    if (issue.code === "unrecognized_keys")
      knownKeys.set(issue.keys, Object.keys((issue.inst as z.ZodMiniObject).shape));
  };

  const describe = (issue: Issue, prefix: PropertyKey[]): PropsProblem[] => {
    const path = [...prefix, ...issue.path];
    if (issue.code === "unrecognized_keys") {
      const known = knownKeys.get(issue.keys) ?? [];
      return issue.keys.map((key) => ({
        field: [...path, key].join("."),
        message: "There is no such property.",
        mend: didYouMean(key, known) ?? `The properties here are ${known.toSorted().join(", ")}.`,
      }));
    }
    // Of several forms, the one that went wrong only on the inside is the one that was meant.
    const meant = issue.code === "invalid_union" && issue.errors.find((issues) => issues.every(isInside));
    if (meant) return meant.flatMap((inner) => describe(inner, path));
    const message =
      issue.input === undefined && typeof path.at(-1) === "string"
        ? "This property is required."
        : `Expected ${expectation(issue)}, but got ${describeValue(issue.input)}.`;
    return [{ field: path.join(".") || undefined, message, unusable: String(path[0] ?? "") }];
  };
  return schema.safeParse(props, { error, reportInput: true }).error?.issues.flatMap((it) => describe(it, [])) ?? [];
}

type Issue = z.core.$ZodIssue;

function isInside(issue: Issue): boolean {
  return issue.path.length > 0 || issue.code === "unrecognized_keys";
}

const TYPE_NAMES: Readonly<Record<string, string>> = { array: "a list", object: "an object", record: "an object" };

function expectation(issue: Issue): string {
  switch (issue.code) {
    case "invalid_type":
      return TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`;
    case "invalid_value":
      return issue.values.map(describeValue).join(" or ");
    case "invalid_union":
      return [...new Set(issue.errors.flat().map(expectation))].join(" or ");
    case "too_small":
      return issue.origin === "array" ? "a list that is not empty" : `at least ${issue.minimum}`;
    case "too_big":
      return `at most ${issue.maximum}`;
    default:
      return (issue.code === "custom" && issue.params?.expected) || "another value";
  }
}

import { Construct } from "constructs";
import * as z from "zod/mini";
import type { Problem } from "../manifest/index.js";
import { fits, isPlainObject } from "../manifest/index.js";
import { didYouMean } from "../manifest/suggest.js";
import { hasToken } from "../synth/tokens.js";
import { describeValue } from "../synth/values.js";

/** The schema of each property. */
export type Shape = Readonly<Record<string, z.ZodMiniType>>;

/** An object with the given properties and no others. Those in `required` must be present. */
export function objectOf(optional: Shape, required: Shape = {}): z.ZodMiniType {
  const shape = Object.fromEntries(Object.entries(optional).map(([key, schema]) => [key, z.optional(schema)]));
  return z.strictObject({ ...shape, ...required });
}

/** A schema for any value that passes a test. `expected` completes "Expected …". */
export function satisfying(expected: string, test: (value: unknown) => boolean): z.ZodMiniType {
  return z.custom(test, { params: { expected } });
}

export function recordOf(schema: z.ZodMiniType): z.ZodMiniType {
  // zod does not check the key "__proto__".
  const fitsUnderProto = (value: unknown): boolean => {
    const own = isPlainObject(value) && Object.getOwnPropertyDescriptor(value, "__proto__");
    return !own || z.validate(schema, own.value);
  };
  return z.pipe(satisfying('another value for "__proto__"', fitsUnderProto), z.record(z.string(), schema));
}

/** The entries of an optional record, without those that are `undefined`. */
export function givenEntries<Item>(record: Readonly<Record<string, Item | undefined>> | undefined): [string, Item][] {
  return Object.entries(record ?? {}).filter((entry): entry is [string, Item] => entry[1] !== undefined);
}

const isScalar = (value: unknown): boolean =>
  typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);

const isFixedText = (value: unknown): boolean => typeof value === "string" && value !== "" && !hasToken(value);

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
export const fixedText = satisfying("a string that is not empty and is known at synthesis", isFixedText);
/** A program and its arguments, with no deploy-time value among them. */
export const fixedCommand = z
  .array(satisfying("a string that is known at synthesis", (it) => typeof it === "string" && !hasToken(it)))
  .check(z.minLength(1));

/** A construct of the given kind, or its name. */
export function reference(kind: string): z.ZodMiniType {
  return satisfying(`a construct of kind "${kind}" or its name`, (value) => {
    if (typeof value !== "object" || value === null) return isFixedText(value);
    const named = value as { kind?: unknown; name?: unknown };
    // A construct's own name is checked where it is declared.
    return named.kind === kind && (Construct.isConstruct(value) || isFixedText(named.name));
  });
}

export interface PropsProblem extends Problem {
  /** The top-level property that cannot be used. Absent: there is only an extra property, which harms no other. */
  readonly unusable?: string;
}

/** Everything that is wrong with the shape of a construct's properties. */
export function checkProps(schema: z.ZodMiniType, props: unknown): PropsProblem[] {
  if (fits(schema, props)) return [];
  // zod says which schema found an issue only in the error callback, so the known keys are collected there.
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
    // The alternative of a union that failed only in nested properties is the one that the user meant.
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

import { Construct } from "constructs";
import { isPlainObject, isToken, MANIFEST_LIMITS, type Text, textSchema, type Value } from "../manifest/index.js";
import { hasToken, parseText } from "./tokens.js";

/** Called for each part of a value that cannot go into a manifest. */
export type ReportError = (message: string, mend?: string) => void;

// Leaves room for the levels of the manifest around a value.
const MAX_DEPTH = MANIFEST_LIMITS.depth - 16;

/** Turns a string, number or boolean into what LXD stores, with its tokens made explicit. */
export function resolveText(value: unknown, report: ReportError): Text {
  if (typeof value === "boolean" || Number.isFinite(value)) return String(value);
  if (typeof value === "string") {
    const text = parseText(value);
    if (text !== undefined) return text;
    report(
      "A deploy-time value was cut, encoded or otherwise changed.",
      "Until deploy it is a placeholder, which can only be joined to other text.",
    );
  } else if (isToken(value) && textSchema.safeParse(value).success) return value;
  else report(`Expected a string, number or boolean, but got ${describeValue(value)}.`);
  return "";
}

/** Turns plain data into a manifest value. Properties that are `undefined` are left out. */
export function resolveValue(value: unknown, report: ReportError, ancestors: readonly object[] = []): Value {
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (typeof value === "string") return resolveText(value, report);
  if (!Array.isArray(value) && !isPlainObject(value)) {
    report(`Expected plain data, but got ${describeValue(value)}.`);
  } else if (ancestors.includes(value)) {
    report("The value contains itself.");
  } else if (ancestors.length >= MAX_DEPTH) {
    report(`The value is nested more than ${MAX_DEPTH} levels deep.`);
  } else if (isToken(value)) {
    if (textSchema.safeParse(value).success) return value;
    report('The key "$token" is reserved.');
  } else {
    const inner = [...ancestors, value];
    if (Array.isArray(value)) return Array.from(value, (item) => resolveValue(item, report, inner));
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    if (entries.some(([key]) => hasToken(key))) report("A key cannot hold a deploy-time value.");
    return Object.fromEntries(entries.map(([key, item]) => [key, resolveValue(item, report, inner)]));
  }
  return null;
}

/** A few words for a value in a message. */
export function describeValue(value: unknown): string {
  if (typeof value === "string") {
    if (hasToken(value)) return "a deploy-time value";
    return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
  }
  if (typeof value === "function") return "a function";
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return "a list";
  if (isToken(value)) return "a deploy-time value";
  if (Construct.isConstruct(value)) return value.node.path ? `the construct ${value.node.path}` : "the app";
  return isPlainObject(value) ? "an object" : `an instance of ${value.constructor?.name}`;
}

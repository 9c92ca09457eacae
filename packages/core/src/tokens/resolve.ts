import { Construct } from "constructs";
import { isToken, MANIFEST_LIMITS, type Text, textSchema, type Value } from "../manifest/index.js";
import { hasToken, parseText } from "./encoding.js";

/** Told of each part of a value that cannot go into a manifest. */
export type Complain = (message: string, mend?: string) => void;

// Leaves room for the levels of the manifest around a value.
const MAX_DEPTH = MANIFEST_LIMITS.depth - 16;

/** Turns a string, number or boolean into what LXD stores, with its tokens made explicit. */
export function resolveText(value: unknown, complain: Complain): Text {
  if (typeof value === "boolean" || Number.isFinite(value)) return String(value);
  if (typeof value === "string") {
    const text = parseText(value);
    if (text !== undefined) return text;
    complain(
      "A deploy-time value was cut, encoded or otherwise changed.",
      "Until deploy it is a placeholder, which can only be joined to other text.",
    );
  } else if (isToken(value) && textSchema.safeParse(value).success) return value;
  else complain(`Expected a string, number or boolean, but got ${describeValue(value)}.`);
  return "";
}

/** Turns plain data into a manifest value. Properties that are `undefined` are left out. */
export function resolveValue(value: unknown, complain: Complain, enclosing: readonly object[] = []): Value {
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (typeof value === "string") return resolveText(value, complain);
  if (!Array.isArray(value) && !isPlainObject(value)) {
    complain(`Expected plain data, but got ${describeValue(value)}.`);
  } else if (enclosing.includes(value)) {
    complain("The value contains itself.");
  } else if (enclosing.length >= MAX_DEPTH) {
    complain(`The value is nested more than ${MAX_DEPTH} levels deep.`);
  } else if (isToken(value)) {
    if (textSchema.safeParse(value).success) return value;
    complain('The key "$token" is reserved.');
  } else {
    const inner = [...enclosing, value];
    if (Array.isArray(value)) return Array.from(value, (item) => resolveValue(item, complain, inner));
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    if (entries.some(([key]) => hasToken(key))) complain("A key cannot hold a deploy-time value.");
    return Object.fromEntries(entries.map(([key, item]) => [key, resolveValue(item, complain, inner)]));
  }
  return null;
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  // Some test runners have an Object.prototype of their own.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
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

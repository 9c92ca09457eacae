import type { JoinToken, Text } from "../manifest/index.js";
import { isToken, type Problem, type Value } from "../manifest/index.js";

/** The most that one of user-data, vendor-data and network-config may hold, before tokens are filled in. */
export const MAX_BYTES = 1024 * 1024;

export const MAX_DEPTH = 64;
export const TOO_DEEP = `This is nested more than ${MAX_DEPTH} levels deep, which is the limit.`;

export type Mapping = { readonly [key: string]: Value };

/** Collects what is wrong with a part. */
export interface Findings {
  readonly errors: Problem[];
  readonly warnings: Problem[];
}

export function isMapping(value: unknown): value is Mapping {
  return Object.prototype.toString.call(value) === "[object Object]" && !isToken(value);
}

/** Whether lists and mappings are nested more than `levels` deep. A token counts as a scalar. */
export function isTooDeep(value: unknown, levels = MAX_DEPTH): boolean {
  if (!Array.isArray(value) && !isMapping(value)) return false;
  return levels === 0 || Object.values(value).some((item) => isTooDeep(item, levels - 1));
}

/** Spells a place in a document, as in `userData.write_files[0].path`. */
export function fieldAt(field: string, keys: readonly PropertyKey[]): string {
  return field + keys.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
}

/** A copy of a document in which each string, token and other scalar is replaced. */
export function mapLeaves(value: Value, replace: (leaf: Value) => Value): Value {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, replace));
  if (!isMapping(value)) return replace(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, replace)]));
}

export function tooLarge(bytes: number): Problem {
  return {
    message: `This is ${bytes} bytes of cloud-init data, and the limit is ${MAX_BYTES} (1 MiB).`,
    mend: "Put large files in the guest with GuestFile.",
  };
}

/** The strings and the tokens that a text is made of, in order. */
export function piecesOf(text: Text): Exclude<Text, JoinToken>[] {
  return typeof text !== "string" && text.$token === "join" ? text.parts.flatMap(piecesOf) : [text];
}

/** Joins texts, to a plain string if none holds a token. */
export function join(texts: readonly Text[]): Text {
  const parts: Text[] = [];
  for (const piece of texts.flatMap(piecesOf)) {
    const last = parts.at(-1);
    if (typeof piece === "string" && typeof last === "string") parts[parts.length - 1] = last + piece;
    else if (piece !== "") parts.push(piece);
  }
  return parts.length > 1 ? { $token: "join", parts } : (parts[0] ?? "");
}

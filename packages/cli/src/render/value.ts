import type { Json } from "@lxdcdk/core/manifest";

const LONGEST_INLINE_STRUCTURE = 60;

/** A value on one line. Text is quoted only where its edges could not be seen otherwise. */
export function inlineValue(value: Json): string {
  if (typeof value === "string") return value === "" || value !== value.trim() ? JSON.stringify(value) : value;
  if (Array.isArray(value)) return `[${value.map((item) => JSON.stringify(item)).join(", ")}]`;
  return JSON.stringify(value);
}

export function needsSeveralLines(value: Json): boolean {
  if (typeof value === "string") return value.includes("\n");
  return typeof value === "object" && inlineValue(value).length > LONGEST_INLINE_STRUCTURE;
}

/** A value as lines of text. A list gets a line for each item, so that a changed rule is a changed line. */
export function blockValue(value: Json): string {
  if (value === null) return "";
  if (typeof value === "string") return value;
  if (Array.isArray(value)) return value.map((item) => `${JSON.stringify(item)}\n`).join("");
  return `${JSON.stringify(value, null, 2)}\n`;
}

/** The lines of a block, without the empty one after its last line break. */
export function blockLines(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}

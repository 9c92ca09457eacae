// TypeScript as text. Whatever a name or a value holds, it is data in the result, and comes back exactly.

/** Source text that is printed as it is. */
export class Code {
  constructor(readonly text: string) {}
}

export type Expression = string | number | boolean | Code | readonly Expression[] | Props;

/** Properties that are `undefined` are left out. */
export interface Props {
  readonly [name: string]: Expression | undefined;
}

const WIDTH = 100;
const INDENT = "  ";

/** What an editor, a terminal or a reviewer would not show as it is. */
const INVISIBLE = /(?![\n ])[\p{C}\p{Z}]/gu;

function spellOut(character: string): string {
  const hex = (character.codePointAt(0) ?? 0).toString(16).padStart(4, "0");
  return { "\r": "\\r", "\t": "\\t" }[character] ?? (hex.length > 4 ? `\\u{${hex}}` : `\\u${hex}`);
}

export function quoted(text: string): string {
  return JSON.stringify(text).replace(INVISIBLE, spellOut);
}

export function template(parts: readonly (string | Code)[]): Code {
  const spell = (text: string): string =>
    text
      .replace(/[\\`]|\$(?=\{)/g, "\\$&")
      .replace(INVISIBLE, spellOut)
      // Editors trim the ends of lines.
      .replaceAll(" \n", "\\x20\n");
  return new Code(`\`${parts.map((part) => (part instanceof Code ? `\${${part.text}}` : spell(part))).join("")}\``);
}

/** On one line if that fits beside `taken` other characters, else with a line for each item. */
export function print(value: Expression, taken = 0, indent = ""): string {
  if (value instanceof Code) return value.text;
  if (typeof value === "string") return /[^\n]\n+[^\n]/.test(value) ? template([value]).text : quoted(value);
  if (typeof value !== "object") return String(value);

  const inner = indent + INDENT;
  const isList = Array.isArray(value);
  const items = Object.entries(value).flatMap(([name, item]) => {
    if (item === undefined) return [];
    if (!isList && item instanceof Code && item.text === name) return name;
    const label = isList ? "" : `${propertyName(name)}: `;
    return label + print(item, inner.length + label.length + 1, inner);
  });
  const [open, close] = isList ? "[]" : "{}";
  const padding = isList || items.length === 0 ? "" : " ";
  const line = `${open}${padding}${items.join(", ")}${padding}${close}`;
  if (items.length === 0 || (taken + line.length <= WIDTH && !line.includes("\n"))) return line;
  return `${open}\n${items.map((item) => `${inner}${item},\n`).join("")}${indent}${close}`;
}

function propertyName(name: string): string {
  // Written any other way, this one would set the object's prototype.
  if (name === "__proto__") return `[${quoted(name)}]`;
  return /^[a-z_]\w*$/i.test(name) ? name : quoted(name);
}

export function unlessEmpty(props: Props): Props | undefined {
  return Object.values(props).some((value) => value !== undefined) ? props : undefined;
}

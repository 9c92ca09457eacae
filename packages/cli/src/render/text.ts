import picocolors from "picocolors";

export type Tone = "green" | "red" | "yellow" | "cyan" | "magenta" | "bold" | "dim" | "alarm";

/** Text as it came, from any source. Only `paint` turns it into something a terminal sees. */
export type Span = string | { readonly text: string; readonly tone: Tone };
export type Line = readonly Span[];

export function toned(tone: Tone, text: string): Span {
  return { text, tone };
}

/** What can move the cursor, start an escape sequence or reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
const SHORT_ESCAPES: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** One line of text, with its control characters spelt out. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => SHORT_ESCAPES[character] ?? unicodeEscape(character));
}

/** Spells out control characters as JSON and YAML read them, but keeps line breaks and tabs. */
export function escapeControls(text: string): string {
  return text.replace(UNPRINTABLE, (character) => ("\n\t".includes(character) ? character : unicodeEscape(character)));
}

const colours = picocolors.createColors(true);

function paintSpan(span: Span, colour: boolean): string {
  if (typeof span === "string") return printable(span);
  const text = printable(span.text);
  if (!colour || text === "") return text;
  return span.tone === "alarm" ? colours.bold(colours.red(text)) : colours[span.tone](text);
}

export function paintLine(line: Line, colour = false): string {
  return line
    .map((span) => paintSpan(span, colour))
    .join("")
    .trimEnd();
}

export function paint(lines: readonly Line[], colour = false): string {
  return lines.map((line) => `${paintLine(line, colour)}\n`).join("");
}

export function widthOf(line: Line): number {
  return line.reduce((width, span) => width + paintSpan(span, false).length, 0);
}

export function pad(line: Line, width: number): Line {
  return [...line, " ".repeat(Math.max(0, width - widthOf(line)))];
}

/** A longer cell sticks out, rather than push its whole column off the screen. */
const WIDEST_ALIGNED_CELL = 48;

/** Aligns cells in columns. Columns that are empty take no room. */
export function table(rows: readonly (readonly Line[])[]): Line[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => {
      const width = widthOf(cell);
      widths[column] = Math.max(widths[column] ?? 0, width > WIDEST_ALIGNED_CELL ? 1 : width);
    });
  }
  return rows.map((row) => row.flatMap((cell, column) => (widths[column] ? [...pad(cell, widths[column]), "  "] : [])));
}

export function indent(lines: readonly Line[], depth = 2): Line[] {
  return lines.map((line) => [" ".repeat(depth), ...line]);
}

/** Text that may have line breaks of its own. */
export function linesOf(text: string): string[] {
  return text.trimEnd().split(/\r?\n/);
}

/** Joins blocks with a blank line between them, leaving out the empty ones. */
export function paragraphs(blocks: readonly (readonly Line[])[]): Line[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, index) => (index === 0 ? block : [[], ...block]));
}

/** A heading over indented lines, or nothing where there are no lines. */
export function section(heading: string, lines: readonly Line[]): Line[] {
  return lines.length === 0 ? [] : [[toned("bold", heading)], ...indent(lines)];
}

export function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Arguments as a POSIX shell must be given them. */
export function shellWords(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}

export function renderJson(data: unknown): string {
  return `${escapeControls(JSON.stringify(data, null, 2))}\n`;
}

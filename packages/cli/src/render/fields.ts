import type { Change, FieldChange } from "@lxdcdk/lxd";
import { entryPropertiesOf, renderEntries } from "./entries.js";
import { renderLineDiff } from "./line-diff.js";
import { groupBy, indent, type Line, linesOf, type Span, table, toned } from "./text.js";
import { blockValue, inlineValue, needsSeveralLines } from "./value.js";
import { fieldName, impactTag } from "./vocabulary.js";

/** Cells to align with those of the other fields, and the lines that go under them. */
interface Row {
  readonly cells: readonly Line[];
  readonly below: readonly Line[];
}

type Sign = "+" | "-" | "~";
const SIGN_TONES = { "+": "green", "-": "red", "~": "yellow" } as const;

/** A change's fields in columns: name, old and new value, impact. The keys of a device stand under its name. */
export function renderFields(change: Change): Line[] {
  const groups = groupBy(change.fields, ({ path }) => (path[0] === "devices" && path.length > 2 ? path[1] : undefined));
  const rows = (groups.get(undefined) ?? []).map((field) => fieldRow(change, field, fieldName(field.path), 0));
  for (const [device, fields] of groups) {
    if (device === undefined) continue;
    // A device comes and goes with its type.
    const type = fields.find((field) => field.path[2] === "type");
    rows.push({ cells: [[signSpan(type ? signOf(change, type) : "~"), `device ${device}`]], below: [] });
    for (const field of type ? new Set([type, ...fields]) : fields) {
      rows.push(fieldRow(change, field, field.path.slice(2).join("."), 2));
    }
  }
  return table(rows.map((row) => row.cells)).flatMap((line, index) => [line, ...(rows[index]?.below ?? [])]);
}

export function renderNote(note: string): Line[] {
  return linesOf(note).map((line) => [toned("dim", `# ${line}`)]);
}

function fieldRow(change: Change, field: FieldChange, name: string, depth: number): Row {
  const sign = signOf(change, field);
  const { cell, block } = valuesOf(change, field);
  // The heading of something new has said it for all its fields.
  const impact = change.action === "create" && field.impact === change.impact ? "" : impactTag(field.impact);
  const drift = field.cause === "drift" ? [impact && " ", toned("magenta", "[drift]")] : [];
  const below = [...block, ...(field.note ? renderNote(field.note) : [])];
  return {
    cells: [[" ".repeat(depth), signSpan(sign), name], cell, [impact, ...drift]],
    below: indent(below, depth + 2),
  };
}

/** A field's values stand beside its name if they fit on a line, and otherwise below it. */
function valuesOf({ kind }: Change, field: FieldChange): { cell: Line; block: Line[] } {
  const shown = field.preview ? { ...field, ...field.preview, secret: undefined, deferred: undefined } : field;
  const { before, after, secret, deferred } = shown;
  const entries = entryPropertiesOf(kind, field.path);
  if (secret || deferred || !(entries || [before, after].some(needsSeveralLines)))
    return { cell: values(shown), block: [] };
  const block = entries ? renderEntries(entries, before, after) : renderLineDiff(blockValue(before), blockValue(after));
  return { cell: field.secret ? [toned("dim", "(secret)")] : [], block };
}

function signOf(change: Change, { before, after, secret, deferred }: FieldChange): Sign {
  if (change.action === "create") return "+";
  if (secret) return "~";
  if (before === null) return after === null && !deferred ? "~" : "+";
  return after === null && !deferred ? "-" : "~";
}

function signSpan(sign: Sign): Span {
  return toned(SIGN_TONES[sign], `${sign} `);
}

function values({ before, after, secret, deferred }: FieldChange): Line {
  if (secret) return [toned("dim", "(secret)")];
  const sides: Span[] = [];
  if (before !== null && !needsSeveralLines(before)) sides.push(toned("red", inlineValue(before)));
  if (deferred) sides.push(toned("dim", "(known during the deploy)"));
  else if (after !== null) sides.push(toned("green", inlineValue(after)));
  return sides.flatMap((side, index) => (index === 0 ? [side] : [" → ", side]));
}

import type { Change, FieldChange, Plan } from "@lxdcdk/lxd";
import fc from "fast-check";

export function change(name: string, rest: Partial<Change> = {}): Change {
  return {
    stack: "shop",
    path: `shop/${name}`,
    kind: "instance",
    noun: "container",
    remote: "local",
    project: "default",
    pool: null,
    parent: null,
    name,
    action: "update",
    impact: "none",
    fields: [],
    reaches: [],
    markerOnly: false,
    notes: [],
    needs: [],
    ...rest,
  };
}

export function field(
  path: string[],
  before: FieldChange["before"],
  after: FieldChange["after"],
  rest: Partial<FieldChange> = {},
): FieldChange {
  return { path, before, after, cause: "code", impact: "none", ...rest };
}

export function plan(changes: Change[], rest: Partial<Plan> = {}): Plan {
  return { version: 1, changes, pendingRestarts: [], notices: [], ...rest };
}

const CONTROLS = ["\u001b[2J", "\u009b", "\u007f", "\u0007", "\r", "\n", "\t", "\u202e", "\u2028"];
const SYNTAX = ["```", "`", "|", "\\", '"', "'", "<b>", "&lt;", "]", "%%", "#", "*", "$(x)", "-", " "];

/** Text made of what terminals, Markdown, diagrams and shells would take for their own. */
export const awkwardText = fc
  .array(fc.constantFrom(...CONTROLS, ...SYNTAX, "a", "é", "__proto__"), { minLength: 1, maxLength: 8 })
  .map((parts) => parts.join(""));

/** Any control character but the line break. */
export const CONTROL = /(?!\n)[\p{Cc}\u202e\u2028]/u;

/** A plan with the same text in every place that comes from the app or the server. */
export function planFullOf(text: string): Plan {
  const instance = { project: text, name: text, path: text, fields: [text] };
  const everywhere = change(text, {
    stack: text,
    noun: text,
    remote: text,
    project: text,
    pool: text,
    parent: text,
    notes: [text],
    reaches: [{ ...instance, impact: "live" }],
    fields: [field(["config", text], text, [text], { note: text }), field(["devices", text, text], `${text}\n`, text)],
  });
  return plan([everywhere], {
    pendingRestarts: [{ ...instance, remote: text }],
    notices: [{ message: text, path: text, field: text, source: text, mend: text }],
    masked: [{ ...everywhere, field: [text], value: text, source: text }],
  });
}

import type { Problem } from "@lxdcdk/core/manifest";
import { groupBy, indent, type Line, linesOf, toned } from "./text.js";

const TONES = { error: "alarm", warning: "yellow", notice: "cyan" } as const;
const MOST_LISTED = 30;

/** Each problem with its place (construct path, field and source line), what is wrong, and how to fix it. */
export function renderProblems(level: keyof typeof TONES, problems: readonly Problem[]): Line[] {
  // One mistake in a helper or a loop is found in each construct that the line makes.
  const alike = groupBy(problems, (it) =>
    it.source && it.path ? JSON.stringify([it.field, it.source, it.message, it.mend]) : it,
  );
  return [...alike.values()].flatMap((group) => {
    const [{ path, field, source, message, mend }, ...others] = group;
    const place = [path, field, source && (path || field ? `(${source})` : source)].filter(Boolean).join(" ");
    const text: Line[] = [...linesOf(message), ...(mend ? linesOf(mend) : [])].map((line) => [line]);
    const [first = [], ...rest] = place ? [[toned("bold", place)], ...text] : text;
    const places = [
      ...listOf(
        "The same in",
        others.map((it) => it.path),
      ),
      ...listOf(
        "Called from",
        group.map((it) => it.caller),
      ),
    ];
    return [[toned(TONES[level], `${level}:`), " ", ...first], ...indent([...rest, ...places])];
  });
}

function listOf(label: string, items: readonly (string | undefined)[]): Line[] {
  const distinct = [...new Set(items)].filter((item) => item !== undefined);
  const more = distinct.length > MOST_LISTED ? `, and ${distinct.length - MOST_LISTED} more` : "";
  return distinct.length === 0 ? [] : [[toned("dim", `${label} ${distinct.slice(0, MOST_LISTED).join(", ")}${more}.`)]];
}

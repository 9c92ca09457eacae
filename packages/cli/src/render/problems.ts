import type { Problem } from "@lxdcdk/core/manifest";
import { indent, type Line, linesOf, toned } from "./text.js";

const TONES = { error: "alarm", warning: "yellow", notice: "cyan" } as const;

/** Each problem with its place (construct path, field and source line), what is wrong, and the mend. */
export function renderProblems(level: keyof typeof TONES, problems: readonly Problem[]): Line[] {
  return problems.flatMap(({ path, field, source, message, mend }) => {
    const place = [path, field, source && (path || field ? `(${source})` : source)].filter(Boolean).join(" ");
    const text: Line[] = [...linesOf(message), ...(mend ? linesOf(mend) : [])].map((line) => [line]);
    const [first = [], ...rest] = place ? [[toned("bold", place)], ...text] : text;
    return [[toned(TONES[level], `${level}:`), " ", ...first], ...indent(rest)];
  });
}

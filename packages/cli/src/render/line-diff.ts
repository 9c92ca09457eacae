import { structuredPatch } from "diff/lib/patch/create.js";
import { count, type Line, toned } from "./text.js";
import { blockLines } from "./value.js";

const CONTEXT_LINES = 2;
/** Finding the shortest diff takes quadratic time, so texts that differ more than this are shown as replaced. */
const MOST_EDITS = 2000;
const MOST_LINES_OF_A_WHOLE_TEXT = 40;

/** The lines that differ between two texts, with a little context. */
export function renderLineDiff(before: string, after: string): Line[] {
  const options = { context: CONTEXT_LINES, maxEditLength: MOST_EDITS };
  const patch = before && after ? structuredPatch("", "", before, after, "", "", options) : undefined;
  if (!patch) return [...wholeText("-", before), ...wholeText("+", after)];

  const endingChanged = before.endsWith("\n") !== after.endsWith("\n");
  return patch.hunks.flatMap((hunk) => [
    ...(hunk.newStart > 1 ? [remark(`line ${hunk.newStart}`)] : []),
    ...hunk.lines.flatMap((line) => {
      if (!line.startsWith("\\")) return [diffLine(line.charAt(0), line.slice(1))];
      return endingChanged ? [remark("no line break at the end")] : [];
    }),
  ]);
}

function wholeText(sign: string, text: string): Line[] {
  const lines = blockLines(text);
  const hidden = lines.length - MOST_LINES_OF_A_WHOLE_TEXT;
  const shown = lines.slice(0, MOST_LINES_OF_A_WHOLE_TEXT).map((line) => diffLine(sign, line));
  return hidden > 0 ? [...shown, remark(`${count(hidden, "more line")}; --json has them all`)] : shown;
}

function diffLine(sign: string, text: string): Line {
  return [toned(sign === "+" ? "green" : sign === "-" ? "red" : "dim", `${sign} │ ${text}`)];
}

function remark(text: string): Line {
  return [toned("dim", `  ┆ (${text})`)];
}

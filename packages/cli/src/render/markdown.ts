import type { Problem } from "@lxdcdk/core/manifest";
import type { Change, Plan } from "@lxdcdk/lxd";
import { renderPlanHeader } from "./history.js";
import { renderLiftedProtections, renderPlanSummary, renderRemarks, renderStacks } from "./plan.js";
import { renderProblems } from "./problems.js";
import { type Line, paint, paintLine, paragraphs, printable } from "./text.js";
import { CONSENT_FLAGS, qualifiedName } from "./vocabulary.js";

interface Review {
  /** Those of synthesis. */
  readonly warnings?: readonly Problem[];
  /** The consent that a deploy needs. */
  readonly flags?: string;
}

export function renderMarkdownFailure(problems: readonly Problem[]): string {
  return `### The plan failed\n\n${fenced("text", paint(renderProblems("error", problems)))}\n`;
}

/** The plan as a comment on a pull request. All text from the app or the server stands in code spans or fences. */
export function renderMarkdown(plan: Plan, { warnings = [], flags = "" }: Review = {}): string {
  const blocks = [`### ${paintLine(renderPlanSummary(plan))}`];
  const lifted = renderLiftedProtections(plan);
  if (lifted.length > 0) blocks.push(fenced("text", paint(lifted)));
  if (flags) blocks.push("**A deploy will need:**", fenced("sh", paint([[flags]])));
  if (plan.changes.length > 0) {
    const header = ["| Action | Resource | Path | Impact | Needs |", "|---|---|---|---|---|"];
    const details = asDiff(paragraphs(renderStacks(plan)));
    blocks.push([...header, ...plan.changes.map(tableRow)].join("\n"));
    blocks.push("<details open>\n<summary>Details</summary>", fenced("diff", details), "</details>");
  }
  const remarks = paragraphs([renderPlanHeader(plan), renderProblems("warning", warnings), ...renderRemarks(plan)]);
  if (remarks.length > 0) blocks.push(fenced("text", paint(remarks)));
  return `${blocks.join("\n\n")}\n`;
}

function tableRow(change: Change): string {
  const cells = [
    change.action,
    code(`${change.noun} ${qualifiedName(change)}`),
    code(change.path),
    change.impact === "restart" || change.impact === "data-loss" ? `**${change.impact}**` : change.impact,
    change.needs.map((kind) => code(CONSENT_FLAGS[kind])).join(" "),
  ];
  return `| ${cells.join(" | ")} |`;
}

function code(text: string): string {
  if (/^[\w ./:@-]+$/.test(text)) return `\`${text}\``;
  // No escape is safe for every text between backticks in a table; character references are.
  return `<code>${printable(text).replace(/[^\p{L}\p{N} /-]/gu, (character) => `&#${character.codePointAt(0)};`)}</code>`;
}

/** Moves each line's sign to the first column, where it colours the line. */
function asDiff(lines: readonly Line[]): string {
  return paint(lines).replace(/^( +)([-+~!]) /gm, (_, space, sign) => `${sign === "~" ? "!" : sign}${space} `);
}

function fenced(language: string, text: string): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `${fence}${language}\n${text}${fence}`;
}

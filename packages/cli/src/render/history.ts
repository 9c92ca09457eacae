import type { HistoryEntry, Plan, StackEntry } from "@lxdcdk/lxd";
import { count, indent, type Line, paragraphs, table, toned } from "./text.js";

const SHOWN_CHANGES = 8;

const OUTCOMES = { succeeded: "green", failed: "alarm", unfinished: "yellow" } as const;

/** As in `2030-01-02 10:04:05 UTC by ana on build-7, from 1a2b3c4d5e6f with uncommitted changes`. */
function originOf({ time, user, host, commit, dirty }: Omit<StackEntry, "stack">): string {
  const code = commit === null ? "" : `, from ${commit.slice(0, 12)}${dirty ? " with uncommitted changes" : ""}`;
  return `${time.slice(0, 19).replace("T", " ")} UTC by ${user} on ${host}${code}`;
}

export function renderHistory(entries: readonly HistoryEntry[]): Line[] {
  if (entries.length === 0) return [["The stack has no history yet. The next deploy that writes starts one."]];
  return paragraphs(entries.map(renderEntry));
}

function renderEntry(entry: HistoryEntry): Line[] {
  const { number, command, to, outcome, changes, changeCount, snapshot } = entry;
  const rows = changes
    .slice(0, SHOWN_CHANGES)
    .map(({ action, path, status }): Line[] => [
      [action],
      [path],
      [status === "failed" ? toned("alarm", status) : status === "skipped" ? toned("dim", status) : ""],
    ]);
  const title = to === null ? command : `${command} to ${to}`;
  return [
    [toned("bold", `${number}. ${title}`), " ", toned(OUTCOMES[outcome], outcome), `  ${originOf(entry)}`],
    ...indent(
      [
        ...table(rows),
        ...(changeCount > rows.length
          ? [[toned("dim", `and ${count(changeCount - rows.length, "more change")}`)]]
          : []),
        ...(snapshot === null ? [] : [[toned("dim", `snapshots: ${snapshot}`)]]),
      ],
      4,
    ),
  ];
}

/** Who deployed last, and what a rollback goes back to. An empty deploy prints only "No changes.", which scripts compare. */
export function renderPlanHeader({ changes, lastDeploys = [], rollbackTo = [] }: Plan): Line[] {
  return [
    ...(changes.length > 0 ? lastDeploys : []).map((it) => [
      toned(
        "dim",
        `Last ${it.command} of ${it.stack}: entry ${it.number}, ${originOf(it)}${it.outcome === "succeeded" ? "" : ` (${it.outcome})`}`,
      ),
    ]),
    ...rollbackTo.map((it) => [toned("bold", `Going back to entry ${it.number}`), `, ${originOf(it)}`]),
  ];
}

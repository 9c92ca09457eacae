import type { ApplyEvent, Change } from "@lxdcdk/lxd";
import { type Line, linesOf, type Span, table, toned } from "./text.js";
import { ACTIONS, subjectOf } from "./vocabulary.js";

/** A change that is running. */
export interface Activity {
  readonly change: Change;
  readonly startedAt: number;
  readonly message?: string;
  readonly percent?: number;
}

/** The line that records an event for good. Reasons are cut to their first line, since the summary has them whole. */
export function renderEvent(event: ApplyEvent, milliseconds: number): Line {
  const { change } = event;
  const { doing, done } = ACTIONS[change.action];
  if (event.type === "started") return [`  ${doing} `, ...subjectOf(change)];
  if (event.type === "progress") return [toned("dim", `  ${change.path}: ${event.message}`)];
  if (event.type === "output") return [toned("dim", `  ${change.path} │ `), event.line.replace(/\r$/, "")];
  const reason = event.reason ? `: ${gistOf(event.reason)}` : "";
  if (event.status === "failed") return [toned("alarm", `✗ failed to ${change.action} `), ...subjectOf(change), reason];
  if (event.status === "skipped") return [toned("yellow", "- skipped "), ...subjectOf(change), reason];
  return [toned("green", `✓ ${done} `), ...subjectOf(change), toned("dim", `  ${seconds(milliseconds)}`)];
}

/** The first line, without a last sentence that only leads in to the others. */
function gistOf(reason: string): string {
  return (linesOf(reason)[0] ?? "").replace(/\. [^.]*:$/, ".");
}

export interface Frame {
  readonly running: readonly Activity[];
  readonly finished: number;
  readonly total: number;
  readonly now: number;
  /** How many lines the frame may take. */
  readonly height: number;
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
export const FRAME_MILLISECONDS = 100;

/** The running changes, for a terminal to redraw. */
export function renderFrame({ running, finished, total, now, height }: Frame): Line[] {
  const spinner = toned("cyan", SPINNER.charAt(Math.floor(now / FRAME_MILLISECONDS) % SPINNER.length));
  const shown = running.slice(0, Math.max(0, height - 1));
  const rows = shown.map(({ change, startedAt, message = "", percent }): Line[] => [
    [spinner, ` ${ACTIONS[change.action].doing} ${change.path}`],
    [toned("dim", seconds(now - startedAt))],
    [...(percent === undefined ? [] : [...bar(percent / 100), ` ${Math.floor(percent)}% `]), toned("dim", message)],
  ]);
  return [...table(rows), [...bar(finished / total), ` ${finished} of ${total} finished, ${running.length} running`]];
}

const BAR_WIDTH = 20;

function bar(share: number): Span[] {
  const filled = Math.round(Math.min(1, Math.max(0, share)) * BAR_WIDTH);
  return [toned("cyan", "█".repeat(filled)), toned("dim", "░".repeat(BAR_WIDTH - filled))];
}

export function seconds(milliseconds: number): string {
  return `${(milliseconds / 1000).toFixed(1)}s`;
}

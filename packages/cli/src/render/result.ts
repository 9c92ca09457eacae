import type { ApplyResult, Outcome, RollbackResult, SafetySnapshot, StackEntry } from "@lxdcdk/lxd";
import { renderOutputs } from "./outputs.js";
import { renderPendingRestarts } from "./plan.js";
import { renderProblems } from "./problems.js";
import { seconds } from "./progress.js";
import { count, indent, type Line, linesOf, paragraphs, section, shellWords, toned } from "./text.js";
import { subjectOf } from "./vocabulary.js";

export interface ResultContext {
  readonly milliseconds: number;
  /** The line of the user's code that declared a construct. */
  readonly sourceOf?: (path: string) => string | undefined;
  /** As the plan had them. */
  readonly lastDeploys?: readonly StackEntry[];
}

/** Where things stand after a plan has been applied. */
export function renderResult(result: ApplyResult, { milliseconds, sourceOf, lastDeploys = [] }: ResultContext): Line[] {
  const having = (status: Outcome["status"]): Outcome[] => result.outcomes.filter((each) => each.status === status);
  const [done, failed, skipped] = [having("done"), having("failed"), having("skipped")];
  const explain = ({ change, reason, status }: Outcome): Line[] => {
    const source = status === "failed" && sourceOf?.(change.path);
    const reasons = (reason ? linesOf(reason) : []).map((line) => [line]);
    return [[`${change.action} `, ...subjectOf(change), source ? ` at ${source}` : ""], ...indent(reasons)];
  };
  const tally = [
    result.ok ? toned("green", "Finished") : toned("alarm", "Not finished"),
    `: ${done.length} done, ${failed.length} failed, ${skipped.length} skipped, in ${seconds(milliseconds)}.`,
  ];
  // With no changes, the plan that was just shown has said all but the outputs.
  const applied = result.outcomes.length > 0;
  return paragraphs([
    section("Failed", failed.flatMap(explain)),
    section("Skipped", skipped.flatMap(explain)),
    result.rollback ? renderRollback(result.rollback, explain) : [],
    section("To undo this deploy, with its data", result.rollback ? [] : renderUndo(result.snapshots, lastDeploys)),
    section("To go back to the snapshots taken before this deploy", renderByHand(result.snapshots)),
    applied ? renderPendingRestarts(result.pendingRestarts) : [],
    section("Outputs", renderOutputs(result.outputs)),
    applied || !result.ok ? [tally] : [],
  ]);
}

function renderRollback({ ok, outcomes, notices }: RollbackResult, explain: (outcome: Outcome) => Line[]): Line[] {
  const heading = ok
    ? toned("yellow", `Rolled back: ${count(outcomes.length, "change")}.`)
    : toned("alarm", "The rollback did not finish.");
  const undone = outcomes.filter(({ status }) => status !== "done");
  return [[heading], ...indent([...undone.flatMap(explain), ...renderProblems("notice", notices)])];
}

/** A stack without a history has no deploy to go back to. */
function renderUndo(snapshots: readonly SafetySnapshot[], lastDeploys: readonly StackEntry[]): Line[] {
  return lastDeploys
    .filter(({ stack }) => snapshots.some(({ path }) => path.startsWith(`${stack}/`)))
    .map(({ stack }) => [toned("bold", shellWords(["lxdcdk", "rollback", stack, "--data"]))]);
}

function renderByHand(snapshots: readonly SafetySnapshot[]): Line[] {
  const hasVolume = snapshots.some(({ restore }) => restore[1] === "storage");
  const advice = hasVolume ? [[toned("dim", "# First stop the instances that mount a volume.")]] : [];
  return [...advice, ...snapshots.flatMap(renderSnapshot)];
}

function renderSnapshot({ path, restore }: SafetySnapshot): Line[] {
  return [[shellWords(restore), toned("dim", `  # ${path}`)]];
}

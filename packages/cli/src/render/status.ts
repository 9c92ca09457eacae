import type { Drift, InstanceHealth, StackHealth } from "@lxdcdk/lxd";
import { type Line, linesOf, paragraphs, printable, section, table, toned } from "./text.js";

const WIDTH = 100;
/** With the widest of the other cells, a path of this length fills the width. */
const PATH_WIDTH = 36;

/** One line for each instance, and then the reasons for what is wrong. */
export function renderStatus(stacks: readonly StackHealth[], now: number): Line[] {
  if (stacks.length === 0) return [["No stacks are deployed."]];
  const names = stacks.map(({ name }) => name);
  const rows = stacks.flatMap(({ name, project, instances }) => {
    const prefix = names.indexOf(name) === names.lastIndexOf(name) ? "" : `${project}:`;
    return instances.map((instance) => cellsOf(instance, prefix, now));
  });
  const header = ["INSTANCE", "STATE", "CHECKS", "RESTART", "WORK", "SNAPSHOT"].map((title) => [toned("dim", title)]);
  const problems = [...new Set(stacks.flatMap(problemsOf))].map((text) => [fitted(text, WIDTH - 2)]);
  return paragraphs([
    rows.length > 0 ? table([header, ...rows]) : [["There are no instances."]],
    section("Problems", problems),
    section("Changed by hand since the last deploy", stacks.flatMap(({ drift }) => drift ?? []).map(renderDrift)),
  ]);
}

function renderDrift({ path, isDeleted, fields }: Drift): Line {
  return [fitted(`${path}: ${isDeleted ? "deleted" : fields.join(", ")}`, WIDTH - 2)];
}

function cellsOf(instance: InstanceHealth, prefix: string, now: number): Line[] {
  const { path, ok, state, isAsDeclared, checks, pendingRestart, unfinished, lastSnapshot } = instance;
  const failed = checks.filter((check) => !check.ok).length;
  return [
    [toned(ok ? "bold" : "alarm", fitted(prefix + path, PATH_WIDTH))],
    [toned(isAsDeclared ? "green" : "alarm", fitted(state.toLowerCase(), 9))],
    [
      failed > 0
        ? toned("alarm", `${failed} of ${checks.length} fail`)
        : checks.length > 0
          ? toned("green", "pass")
          : "-",
    ],
    [pendingRestart.length > 0 ? toned("cyan", "pending") : "-"],
    [unfinished.length > 0 ? toned("alarm", "unfinished") : "-"],
    [lastSnapshot === null ? "-" : `${ageOf(now - Date.parse(lastSnapshot))} ago`],
  ];
}

function problemsOf({ instances, unfinished }: StackHealth): string[] {
  const lines = instances.flatMap(({ path, state, declared, isAsDeclared, checks }) => [
    ...(isAsDeclared ? [] : [`${path}: It is ${state.toLowerCase()}${declared ? `, but declared ${declared}` : ""}.`]),
    ...checks.flatMap((check) => (check.reason ? `${check.path}: ${gistOf(check.reason)}` : [])),
  ]);
  const work = [...instances.flatMap((instance) => instance.unfinished), ...unfinished];
  return [...lines, ...work.map(({ path, what }) => `${path}: Unfinished: ${what}.`)];
}

/** The first line says how a check ended, and the last of its output usually says why. */
function gistOf(reason: string): string {
  const [first = "", ...output] = linesOf(reason);
  return [first, ...output.slice(-1)].join(" ");
}

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
] as const;

function ageOf(milliseconds: number): string {
  const [unit, length] = UNITS.find(([, each]) => milliseconds >= 2 * each) ?? ["s", 1000];
  return `${Math.floor(Math.max(0, milliseconds) / length)} ${unit}`;
}

/** Leaves out the middle of a text that is too long. `--json` has it whole. */
function fitted(text: string, width: number): string {
  const characters = [...printable(text)];
  if (characters.length <= width) return text;
  const half = Math.floor((width - 1) / 2);
  return [...characters.slice(0, width - 1 - half), "…", ...characters.slice(-half)].join("");
}

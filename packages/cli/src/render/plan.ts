import type { Change, MaskedField, PendingRestart, Plan, PlannedRollout, Reach } from "@lxdcdk/lxd";
import { renderFields, renderNote } from "./fields.js";
import { renderPlanHeader } from "./history.js";
import { renderProblems } from "./problems.js";
import { count, groupBy, indent, type Line, paragraphs, section, table, toned } from "./text.js";
import { inlineValue } from "./value.js";
import { ACTIONS, CONSENT_FLAGS, fieldName, IMPACTS, impactTag, subjectOf } from "./vocabulary.js";

export function renderPlan(plan: Plan): Line[] {
  return paragraphs([
    renderPlanHeader(plan),
    renderLiftedProtections(plan),
    ...renderStacks(plan),
    ...renderRemarks(plan),
    [renderPlanSummary(plan)],
  ]);
}

/** First in the plan, since lifting a protection takes no flag and is easy to miss among other changes. */
export function renderLiftedProtections({ changes }: Plan): Line[] {
  const lifted = changes.filter(({ liftsProtection }) => liftsProtection);
  if (lifted.length === 0) return [];
  return [[toned("alarm", "This plan lifts the protection of:")], ...indent(lifted.map(subjectOf))];
}

/** A block for each stack, with its changes in the order in which they could be applied. */
export function renderStacks({ changes, homes }: Plan): Line[][] {
  const stacks = groupBy(changes, ({ remote, stack }) => JSON.stringify([remote, stack]));
  return [...stacks.values()].map((group) => {
    const [{ stack, remote }] = group;
    const home = homes?.find((each) => each.stack === stack && each.remote === remote)?.project;
    const heading = [
      toned("bold", `Stack ${stack}`),
      toned("dim", ` on ${remote}`),
      home ? toned("bold", `, in project ${home}`) : "",
    ];
    const blocks = group.map(renderChange);
    // Changes of one line stand together, so that a long list of deletes reads as a list.
    const spaced = blocks.flatMap((block, index) =>
      block.length === 1 && blocks[index - 1]?.length === 1 ? block : [[], ...block],
    );
    return [heading, ...indent(spaced)];
  });
}

/** The blocks that follow the changes. Those with nothing to say are empty. */
export function renderRemarks(plan: Plan): Line[][] {
  return [
    ...(plan.rollouts ?? []).map(renderRollout),
    section("Snapshots to be taken first", (plan.snapshots ?? []).map(subjectOf)),
    renderMasked(plan.masked ?? []),
    renderPendingRestarts(plan.pendingRestarts),
    renderProblems("warning", plan.warnings ?? []),
    renderProblems("notice", plan.notices),
    renderLegend(plan.changes),
  ];
}

function renderChange(change: Change): Line[] {
  const { sign, tone } = ACTIONS[change.action];
  const needs = change.needs.map((kind) => CONSENT_FLAGS[kind]).join(" and ");
  const tags = [
    change.project && change.project !== "default" ? toned("dim", `in project ${change.project}`) : "",
    impactTag(change.impact),
    needs && toned("bold", `needs ${needs}`),
    change.markerOnly ? toned("dim", "only its ownership marker is written") : "",
  ].flatMap((tag) => (tag ? ["  ", tag] : []));
  const details = [...renderFields(change), ...renderReaches(change.reaches), ...change.notes.flatMap(renderNote)];
  return [[toned(tone, `${sign} ${change.action} `), ...subjectOf(change), ...tags], ...indent(details, 4)];
}

function instanceCells({ name, project, path }: Reach | PendingRestart): Line[] {
  const place = project === "default" ? "" : ` in project ${project}`;
  return [[toned("bold", name), toned("dim", ` (${path ?? "not owned by this app"})${place}`)]];
}

function renderReaches(reaches: readonly Reach[]): Line[] {
  if (reaches.length === 0) return [];
  const rows = reaches.map((reach) => [...instanceCells(reach), [reach.fields.join(", ")], [impactTag(reach.impact)]]);
  return [[`reaches ${count(reaches.length, "running instance")}:`], ...indent(table(rows))];
}

export function renderPendingRestarts(restarts: readonly PendingRestart[]): Line[] {
  const rows = restarts.map((restart) => [
    ...instanceCells(restart),
    [toned("dim", `on ${restart.remote}`)],
    [restart.fields.join(", ")],
  ]);
  const owned = restarts.some((restart) => restart.path !== null);
  const advice = owned ? renderNote("Deploy with --restart PATH, or restart them by hand.") : [];
  return section("Pending restarts", [...table(rows), ...advice]);
}

const TURN_STATES = { new: "is new, and holds up no other", down: "is not in service, so it goes first", up: "" };

function renderRollout({ path, batches }: PlannedRollout): Line[] {
  const hooks = (when: string, places: readonly string[]): Line =>
    places.length > 0
      ? [toned("dim", `${when}: ${count(places.length, "hook")} in ${[...new Set(places)].join(", ")}`)]
      : [];
  const rows = batches.flatMap((turns, batch) =>
    turns.map(({ member, state, before, after }, index): Line[] => [
      [index === 0 ? `${batch + 1}.` : ""],
      [toned("bold", member)],
      hooks("before", before),
      hooks("after", after),
      [TURN_STATES[state]],
    ]),
  );
  return section(`Rollout ${path}`, table(rows));
}

function renderMasked(masked: readonly MaskedField[]): Line[] {
  const blocks = [...groupBy(masked, (field) => field.path)].flatMap(([path, fields]) => {
    const rows = fields.map(({ field, value, source }): Line[] => [
      [fieldName(field)],
      [value === null ? toned("dim", "(secret)") : inlineValue(value)],
      [toned("dim", source)],
    ]);
    return [
      [toned("dim", "· "), path],
      ...indent(
        table(rows).map((row) => ["· ", ...row]),
        4,
      ),
    ];
  });
  return section("Masked keys, which are not changes", blocks);
}

function hasDrift(change: Change): boolean {
  return change.fields.some((field) => field.cause === "drift");
}

function renderLegend(changes: readonly Change[]): Line[] {
  const parts = changes.flatMap((change) => [change, ...change.fields, ...change.reaches]);
  const shown = new Set<string>(parts.map((part) => part.impact));
  const rows = Object.entries(IMPACTS).flatMap(([impact, { tone, meaning }]): Line[][] =>
    meaning && shown.has(impact) ? [[[toned(tone, `[${impact}]`)], [toned("dim", meaning)]]] : [],
  );
  if (changes.some(hasDrift)) {
    rows.push([
      [toned("magenta", "[drift]")],
      [toned("dim", "changed on the server, and put back as the code has it")],
    ]);
  }
  return table(rows);
}

/** As in "Plan: 1 to create, 2 to update (1 drifted). Worst impact: live." */
export function renderPlanSummary({ changes }: Plan): Line {
  if (changes.length === 0) return [toned("green", "No changes.")];
  const byAction: ReadonlyMap<string, readonly Change[]> = groupBy(changes, (change) => change.action);
  const counts = Object.entries(ACTIONS).flatMap(([action, { tone }]) => {
    const amount = byAction.get(action)?.length;
    return amount ? [", ", toned(tone, `${amount} to ${action}`)] : [];
  });
  const drifted = changes.filter(hasDrift).length;
  const lifted = changes.filter(({ liftsProtection }) => liftsProtection).length;
  const worst = Object.entries(IMPACTS).findLast(([impact]) => changes.some((change) => change.impact === impact));
  return [
    toned("bold", "Plan: "),
    ...counts.slice(1),
    drifted > 0 ? ` (${drifted} drifted).` : ".",
    ...(worst && worst[0] !== "none" ? [" Worst impact: ", toned(worst[1].tone, worst[0]), "."] : []),
    ...(lifted > 0 ? [" ", toned("alarm", `Lifts ${count(lifted, "protection")}.`)] : []),
  ];
}

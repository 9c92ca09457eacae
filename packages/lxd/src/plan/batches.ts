import type { RolloutManifest } from "@lxdcdk/core/manifest";
import { append, groupBy } from "../model/collections.js";
import { constructPathOf } from "../provider/resource.js";
import type { Hook, Turn } from "../provider/turn.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";
import { type Needs, needsOf } from "./select.js";
import { changesBehindHooks, memberOf } from "./turns.js";
import type { PlannedRollout, PlannedTurn } from "./types.js";

// Keeps turns apart. A turn's first change begins it, its last change ends it, and each batch waits for the one before.

type Waits = ReadonlyMap<Draft, readonly Draft[]>;

export const rolloutOf = ({ membership }: Turn): RolloutManifest | undefined => membership?.rollout;

/**
 * Drops the needs that would only mix up the turns of a rollout: a value that the deploy cannot change, such as a
 * peer's address, and the order that the app asked for where a member is down and so has to go first.
 */
export function needsAcrossTurns(context: PlanContext, needs: Needs, turns: readonly Turn<Draft>[]): Needs {
  const inRollouts = turns.filter(({ membership, state }) => membership && state !== "new");
  if (inRollouts.length === 0) return needs;
  const byMember = new Map<unknown, Turn>(inRollouts.map((turn) => [turn.membership, turn]));
  const turnOf = (draft: Draft): Turn | undefined => byMember.get(memberOf(draft));
  const reduced = (draft: Draft): Draft[] =>
    needsOf(context, draft, (need, reason) => {
      const [own, other] = [turnOf(draft), turnOf(need)];
      if (!other || other === own) return true;
      if (reason !== "dependsOn") return !("value" in context.resolve(reason));
      return !(own?.state === "down" && other.state === "up" && rolloutOf(own) === rolloutOf(other));
    });
  return new Map([...needs].map(([draft, all]) => [draft, all.some(turnOf) ? reduced(draft) : all]));
}

export interface Sequence {
  /** Further waits. Only those for a change that comes earlier count. */
  readonly waits: Waits;
  readonly begins: ReadonlyMap<Draft, readonly Turn[]>;
  readonly ends: ReadonlyMap<Draft, readonly Turn[]>;
  readonly rollouts: readonly PlannedRollout[];
}

/** A turn, with its changes in the order of work. */
interface Span {
  readonly turn: Turn<Draft>;
  readonly changes: readonly Draft[];
  readonly first: Draft;
  readonly last: Draft;
}

export function sequenceTurns(
  context: PlanContext,
  turns: readonly Turn<Draft>[],
  order: readonly Draft[],
  own: Waits,
): Sequence {
  return new Sequencer(context, turns.length > 0 ? order : [], own).run(turns);
}

class Sequencer {
  private readonly waits = new Map<Draft, Draft[]>();
  private readonly begins = new Map<Draft, Turn[]>();
  private readonly ends = new Map<Draft, Turn[]>();
  private readonly positions: ReadonlyMap<Draft, number>;

  constructor(
    private readonly context: PlanContext,
    order: readonly Draft[],
    private readonly ownWaits: Waits,
  ) {
    this.positions = new Map(order.map((draft, position) => [draft, position]));
  }

  run(turns: readonly Turn<Draft>[]): Sequence {
    const spans = turns.flatMap((turn): Span[] => {
      const changes = turn.changes.toSorted(this.byPosition);
      const [first, last] = [changes[0], changes.at(-1)];
      return first && last ? [{ turn, changes, first, last }] : [];
    });
    spans.sort((one, other) => this.byPosition(one.first, other.first));
    for (const span of spans.filter(({ turn }) => turn.isRecorded)) this.enclose(span);
    const rollouts: PlannedRollout[] = [];
    for (const [rollout, group] of groupBy(spans, ({ turn }) => rolloutOf(turn))) {
      if (rollout) rollouts.push(this.inBatches(rollout, group));
      else this.oneAtATime(group);
    }
    return { waits: this.waits, begins: this.begins, ends: this.ends, rollouts };
  }

  private readonly byPosition = (one: Draft, other: Draft): number =>
    (this.positions.get(one) ?? 0) - (this.positions.get(other) ?? 0);

  private wait(draft: Draft, others: readonly Draft[]): void {
    for (const other of others) append(this.waits, draft, other);
  }

  /** Puts a turn's changes between its beginning and its end, and keeps them apart from those behind its hooks. */
  private enclose({ turn, changes, first, last }: Span): void {
    const behindHooks = changesBehindHooks(this.context, turn).sort(this.byPosition);
    if (turn.state === "new") {
      // A proxy may learn of a new member only after that member's check, and the hook needs it to know.
      const end = [last, ...behindHooks].sort(this.byPosition).at(-1) ?? last;
      this.wait(end, [...changes, ...behindHooks]);
      append(this.ends, end, turn);
      return;
    }
    // The member stays in service until all else that its changes need is there.
    this.wait(first, [...changes.flatMap((draft) => this.ownWaits.get(draft) ?? []), ...behindHooks]);
    for (const draft of changes) this.wait(draft, [first]);
    this.wait(last, [...changes, ...behindHooks]);
    for (const draft of behindHooks) this.wait(draft, [last]);
    append(this.begins, first, turn);
    append(this.ends, last, turn);
  }

  /** The members that are down go first, and together: none of them is serving, and they may need each other. */
  private inBatches({ path, batch }: RolloutManifest, spans: readonly Span[]): PlannedRollout {
    const [fresh = [], down = [], up = []] = (["new", "down", "up"] as const).map((state) =>
      spans.filter(({ turn }) => turn.state === state),
    );
    const chunks = groupBy(up.entries(), ([index]) => Math.floor(index / batch));
    const batches = [down, ...[...chunks.values()].map((chunk) => chunk.map(([, span]) => span))].filter(
      ({ length }) => length > 0,
    );
    for (const [index, current] of batches.entries()) {
      const previous = batches[index - 1] ?? [];
      for (const span of current) {
        this.wait(
          span.first,
          previous.map(({ last }) => last),
        );
        const tangled = previous.find((other) => this.overlap(other, span));
        if (tangled) this.refuseTangle(path, tangled.turn, span.turn);
      }
    }
    const [leading = [], ...rest] = batches;
    return { path, batches: [[...fresh, ...leading], ...rest].map((each) => each.map(({ turn }) => shown(turn))) };
  }

  /** Whether a turn cannot end before the next begins. An interim state changes a member outside its turn too. */
  private overlap(earlier: Span, later: Span): boolean {
    const reaches = ({ goesBefore = [] }: Draft): boolean =>
      goesBefore.some(({ resource, interim }) => !interim.isHarmless && later.changes.includes(resource));
    return this.byPosition(earlier.last, later.first) > 0 || earlier.changes.some(reaches);
  }

  private refuseTangle(path: string, one: Turn, other: Turn): void {
    const [first, second] = [one, other].map(({ membership }) => membership?.member.path);
    this.context.problems.push({
      path,
      message: `The changes to ${first} and ${second} need each other, so the rollout cannot apply them one after the other.`,
      mend: "Make what one needs of the other in a deploy of its own, or raise batch.",
    });
  }

  /** Outside a rollout, each change that takes an instance down waits for as much of the turn before as it can. */
  private oneAtATime(spans: readonly Span[]): void {
    const entries = spans.flatMap((span) =>
      span.changes.filter((draft) => draft.rolling || draft === span.first).map((draft) => ({ draft, span })),
    );
    entries.sort((one, other) => this.byPosition(one.draft, other.draft));
    for (const [index, { draft }] of entries.entries()) this.wait(draft, entries[index - 1]?.span.changes ?? []);
  }
}

function shown({ membership, state, before, after }: Turn): PlannedTurn {
  const places = (hooks: readonly Hook[]): string[] => hooks.map(({ instance }) => constructPathOf(instance) ?? "");
  return { member: membership?.member.path ?? "", state, before: places(before), after: places(after) };
}

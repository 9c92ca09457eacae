import pLimit from "p-limit";
import { constructPathOf, type Draft } from "../kinds/draft.js";
import type { Step } from "../plan/steps.js";
import { Locks } from "./locks.js";

export interface Schedule {
  readonly concurrency: number;
  readonly signal?: AbortSignal;
  /** Tells whether the step succeeded. */
  run(step: Step): Promise<boolean>;
  skip(step: Step, reason: string): void;
}

const INTERRUPTED = "The deploy was interrupted.";

/** Runs each step as soon as those before it have succeeded. A failure holds up only what waits for it. */
export async function runSteps(steps: readonly Step[], { concurrency, signal, run, skip }: Schedule): Promise<void> {
  const limit = pLimit(concurrency);
  const locks = new Locks<Draft>();
  /** For each step, why those that wait for it cannot go on. */
  const obstacles = new Map<Draft, Promise<string | undefined>>();

  const attempt = async (step: Step): Promise<string | undefined> => {
    if (signal?.aborted) {
      skip(step, INTERRUPTED);
      return INTERRUPTED;
    }
    return (await run(step)) ? undefined : `It waits for ${constructPathOf(step.draft)}, which failed.`;
  };

  const take = async (step: Step, opening: Promise<unknown> | undefined): Promise<string | undefined> => {
    const { draft, after } = step;
    const [, ...found] = await Promise.all([opening, ...after.map((earlier) => obstacles.get(earlier))]);
    const obstacle = found.find(Boolean);
    if (!draft.action) return obstacle;
    if (obstacle) {
      skip(step, obstacle);
      return obstacle;
    }
    // A change to a resource is also one to its users, and the server takes one change to each at a time.
    return locks.hold([draft, ...draft.scene.users(draft)], () => limit(attempt, step));
  };

  for (const step of steps.filter(({ early }) => early)) obstacles.set(step.draft, take(step, undefined));
  const cleared = Promise.all(obstacles.values());
  for (const step of steps.filter(({ early }) => !early)) obstacles.set(step.draft, take(step, cleared));
  await Promise.all(obstacles.values());
}

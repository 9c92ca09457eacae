import pLimit from "p-limit";
import { Locks } from "../client/index.js";
import type { Task } from "../plan/planner.js";
import type { Change } from "../plan/types.js";
import type { Resource } from "../provider/resource.js";

export type ChangeTask = Task & { readonly change: Change };

interface Schedule {
  readonly concurrency: number;
  readonly failFast?: boolean;
  /** Why no further task may start, if that is so. */
  whyHalted?(): string | undefined;
  /** Tells whether the task succeeded. */
  run(task: ChangeTask): Promise<boolean>;
  skip(task: ChangeTask, reason: string): void;
}

/** Runs each task as soon as those before it have succeeded. A failure holds up only what waits for it. */
export async function runTasks(tasks: readonly Task[], schedule: Schedule): Promise<void> {
  const { concurrency, failFast, whyHalted, run, skip } = schedule;
  const limit = pLimit(concurrency);
  const locks = new Locks();
  /** For each task, why those that wait for it must be skipped. */
  const failures = new Map<Resource, Promise<string | undefined>>();
  let afterFailure: string | undefined;

  const attempt = async (task: ChangeTask, failure?: string): Promise<string | undefined> => {
    const reason = failure ?? whyHalted?.() ?? afterFailure;
    if (reason !== undefined) {
      skip(task, reason);
      return reason;
    }
    if (await run(task)) return undefined;
    if (failFast) afterFailure ??= `Nothing new starts, since ${task.change.path} failed.`;
    return `It waits for ${task.change.path}, which failed.`;
  };
  const start = async (task: Task, gate?: Promise<unknown>): Promise<string | undefined> => {
    const { resource, after, change } = task;
    const [, ...earlier] = await Promise.all([gate, ...after.map((each) => failures.get(each))]);
    const failure = earlier.find(Boolean);
    if (!change) return failure;
    if (failure) return attempt({ ...task, change }, failure);
    // A change to a resource is also one to its users, and the server takes one change to each at a time.
    const { graph, kind } = resource;
    const work = (): Promise<string | undefined> => limit(attempt, { ...task, change });
    // A marker on a parent is a change to that parent. Several of those may overlap, since their writes are batched.
    if (kind.facts.markerHost === "parent") return locks.hold([graph.parentOf(resource)], work, "hosted markers");
    return locks.hold([resource, ...graph.users(resource)], work);
  };

  for (const task of tasks.filter(({ late }) => !late)) failures.set(task.resource, start(task));
  const allOthers = Promise.all(failures.values());
  for (const task of tasks.filter(({ late }) => late)) failures.set(task.resource, start(task, allOthers));
  await Promise.all(failures.values());
}

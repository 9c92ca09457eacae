import { setTimeout as sleep } from "node:timers/promises";
import pRetry, { type Options } from "p-retry";

/** Which failures are worth another attempt. The pause starts at `minTimeout` ms, and doubles. */
export interface RetryPolicy
  extends Pick<Options, "retries" | "minTimeout" | "maxTimeout" | "maxRetryTime" | "randomize"> {
  when(error: unknown): boolean;
}

/** `work` is told which attempt it is, counting from 1. */
export function retry<T>({ when, ...limits }: RetryPolicy, work: (attempt: number) => Promise<T>): Promise<T> {
  return pRetry(work, { ...limits, shouldRetry: ({ error }) => when(error) });
}

/**
 * Reads until a value is accepted or the time is up, and returns the last value either way. The time that a read takes
 * counts as pause, so a read that the server holds back is repeated at once.
 */
export async function poll<T>(
  seconds: number,
  read: (secondsLeft: number) => Promise<T>,
  accepts: (value: T) => boolean,
): Promise<T> {
  const start = Date.now();
  const elapsed = (): number => Date.now() - start;
  for (;;) {
    const next = Date.now() + Math.min(200 + elapsed() / 10, 1000);
    const value = await read(seconds - elapsed() / 1000);
    if (accepts(value) || elapsed() >= seconds * 1000) return value;
    await sleep(Math.max(next - Date.now(), 0));
  }
}

/** Work that holds one key at the same time. */
interface Holders {
  readonly group: string | undefined;
  /** Resolves once the previous holders have ended. */
  readonly acquired: Promise<unknown>;
  readonly work: Promise<unknown>[];
}

/** Runs work that shares a key one at a time, in the order in which it asked. */
export class Locks {
  readonly #last = new Map<unknown, Holders>();

  /** All keys are queued for at once, so there is no deadlock. Consecutive work of one `group` may overlap. */
  hold<T>(keys: readonly unknown[], work: () => Promise<T>, group?: string): Promise<T> {
    const queued = keys.map((key) => {
      const last = this.#last.get(key);
      const joins = group !== undefined && last?.group === group;
      const holders = joins ? last : { group, acquired: Promise.allSettled(last?.work ?? []), work: [] };
      this.#last.set(key, holders);
      return holders;
    });
    const result = Promise.all(queued.map(({ acquired }) => acquired)).then(work);
    for (const holders of queued) holders.work.push(result);
    return result;
  }
}

/** Like `Promise.all`, but it fails only once all the work has ended. */
export async function allOf(work: readonly Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}

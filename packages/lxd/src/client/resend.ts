import { setTimeout as sleep } from "node:timers/promises";

/** A refusal that was caused by something else on the server, and so is likely to pass. */
interface PassingFault {
  matches(error: unknown): boolean;
  readonly attempts: number;
  /** The pause after the first attempt. It grows by as much after each further one. */
  readonly pauseMs?: number;
}

/** Sends a request again for as long as it fails with that fault, and has attempts left. */
export async function resendingAfter<T>(
  { matches, attempts, pauseMs }: PassingFault,
  send: () => Promise<T>,
): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await send();
    } catch (error) {
      if (attempt === attempts || !matches(error)) throw error;
    }
    if (pauseMs) await sleep(attempt * pauseMs);
  }
}

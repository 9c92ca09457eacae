import { setTimeout as sleep } from "node:timers/promises";

const INTERVAL_MS = 200;

/** Returns once a condition holds, or the time is up. */
export async function pollUntil(seconds: number, holds: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + seconds * 1000;
  while (!(await holds()) && Date.now() < deadline) await sleep(INTERVAL_MS);
}

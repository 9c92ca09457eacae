import { textAt } from "../../model/fields.js";
import { type Draft, titleOf } from "../draft.js";
import type { Job } from "../job.js";
import { changedSincePlan } from "../recheck.js";
import { proveHealthy } from "./apply.js";
import { expandOver } from "./expanded.js";
import { start, stop } from "./power.js";
import { isUp, willRun } from "./status.js";

/**
 * Plans to have the running users of a volume stopped while it changes, and tells whether that can be done.
 * It takes a single user, since instances go down one at a time, and one that this plan may change.
 */
export function planPause(draft: Draft, users: readonly Draft[]): boolean {
  const [instance, ...others] = users;
  if (!instance?.declared || !instance.selected || others.length > 0) return false;
  const { declared, live } = instance;
  if (declared.adopts || live?.body.ephemeral || live?.marker?.unfinished?.movingTo) return false;
  if (draft.reaches.length > 0) return true;
  draft.impact = "restart";
  draft.rolling = true;
  const { devices } = expandOver(instance, instance.before, "before");
  const mounts = [...devices].filter(([, device]) => textAt(device, "source")?.split("/")[0] === draft.address.name);
  draft.reaches.push({ instance, impact: "restart", fields: mounts.map(([name]) => `devices.${name}`) });
  draft.notes.push(`The ${titleOf(instance)} is stopped meanwhile.`);
  return true;
}

/** Does the work with the instance stopped that `planPause` named, if any. */
export async function withPause(job: Job, work: () => Promise<void>): Promise<void> {
  const instance = job.draft.reaches[0]?.instance;
  const paused = instance && job.on(instance);
  const live = await paused?.confirm();
  if (!paused || !live || !isUp(live)) return work();
  await job.confirm();
  if (live.body.ephemeral) throw changedSincePlan(paused.draft, "would be deleted by a stop: it has become ephemeral");
  const resumes = willRun(paused.draft);
  if (resumes) await paused.intend({ boot: "again" });
  await stop(paused, "fail");
  try {
    await work();
  } finally {
    if (resumes) await start(paused);
  }
  if (resumes) await proveHealthy(paused);
}

import { LxdcdkError } from "@lxdcdk/core/manifest";
import { type Address, keyOf, sameAddress } from "../model/address.js";
import { closureOf, oncePer } from "../model/collections.js";
import { type Impact, isWorse, worstOf } from "../model/impact.js";
import type { Live } from "../model/live.js";
import { constructPathOf, type Draft, isRealChange, isRunning, isWiped, type Scene, titleOf } from "./draft.js";
import type { Job } from "./job.js";

// A plan rates a change by who uses the resource. These checks find users that have come since.

/** As in `The container "db" has been renamed since the plan was made.` */
export function changedSincePlan(subject: Draft, how: string): LxdcdkError {
  return new LxdcdkError({ message: `The ${titleOf(subject)} ${how} since the plan was made.`, mend: "Plan again." });
}

/** The resource at exactly this address in a new listing. */
export function listedAt(scene: Scene, address: Address): Draft | undefined {
  return scene.all(address.kind).find((each) => sameAddress(each.address, address));
}

/** Finds, among these drafts of the plan, the one that stands for a resource of a new listing. */
export function finderAmong(drafts: Iterable<Draft>): (listed: Draft) => Draft | undefined {
  const byKey = new Map<string, Draft>();
  for (const draft of drafts) byKey.set(keyOf(draft.address), draft).set(keyOf((draft.live ?? draft).address), draft);
  return (listed) => byKey.get(keyOf(listed.address));
}

/** The `recheck` of an ordinary kind. */
export async function recheckUsers(job: Job, live: Live): Promise<void> {
  const { draft } = job;
  if (!draft.before || isWiped(draft) || !("used_by" in live.body)) return;
  const impact = worstOf(draft.edits.map((edit) => draft.kind.rate(edit)));
  // The plan refuses some renames, moves and interrupting edits on account of stopped users too.
  if (draft.action === "rename" || draft.action === "move" || isWorse(impact, "live")) {
    await refuseNewUsers(job, draft, "any");
  } else await refuseWorseImpact(job, draft, impact);
}

/** Fails if a change that has this impact on running users of `used` was planned with none, and has one now. */
export async function refuseWorseImpact(job: Job, used: Draft, impact: Impact): Promise<void> {
  if (isWorse(impact, worstOf([job.draft, ...job.draft.edits]))) await refuseNewUsers(job, used, "running");
}

async function refuseNewUsers(job: Job, used: Draft, which: "any" | "running"): Promise<void> {
  const scene = await job.observe();
  const listed = listedAt(scene, job.on(used).address);
  if (!listed) return;
  const plannedAs = finderAmong(allUsersOf(used));
  for (const user of allUsersOf(listed)) {
    // This deploy may itself have made or started it by now.
    if (changedPaths(used.scene).has(constructPathOf(user))) continue;
    const planned = plannedAs(user);
    const isNewUser = !planned && which === "any" && !(user.live && user.kind.isIncidental(user.live));
    if (isNewUser || (isRunning(user) && !(planned && isRunning(planned)))) {
      throw changedSincePlan(user, planned ? "has been started" : `has come to use the ${titleOf(used)}`);
    }
  }
}

function allUsersOf(draft: Draft): Set<Draft> {
  const { scene } = draft;
  return closureOf(scene.users(draft), (user) => scene.users(user));
}

const changedPaths = oncePer((scene: Scene) => new Set(scene.drafts.filter(isRealChange).map(constructPathOf)));

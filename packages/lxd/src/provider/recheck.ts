import { LxdcdkError } from "@lxdcdk/core/manifest";
import { type Address, keyOf, sameAddress } from "../model/address.js";
import { oncePer } from "../model/collections.js";
import { type Impact, isWorse, worstOf } from "../model/impact.js";
import type { Live } from "../model/live.js";
import type { Job } from "./job.js";
import { isImplicit } from "./kind.js";
import {
  allUsersOf,
  constructPathOf,
  type Graph,
  isRealChange,
  isRunning,
  isWiped,
  type Resource,
  relocationOf,
  titleOf,
} from "./resource.js";

/** As in `The container "db" has been renamed since the plan was made.` */
export function changedSincePlan(subject: Resource, how: string): LxdcdkError {
  return new LxdcdkError({ message: `The ${titleOf(subject)} ${how} since the plan was made.`, mend: "Plan again." });
}

/** The resource at exactly this address in a new listing. */
export function listedAt(graph: Graph, address: Address): Resource | undefined {
  return graph.all(address.kind).find((each) => sameAddress(each.address, address));
}

/** Returns a function that finds, among these resources of the plan, the one that stands for a newly listed one. */
export function finderAmong(resources: Iterable<Resource>): (listed: Resource) => Resource | undefined {
  const byKey = new Map<string, Resource>();
  for (const resource of resources)
    byKey.set(keyOf(resource.address), resource).set(keyOf((resource.live ?? resource).address), resource);
  return (listed) => byKey.get(keyOf(listed.address));
}

/** Fails if the resource has new users since the plan. `impact` is what its edits would do to a running user. */
export async function recheckUsers(job: Job, live: Live, impact: Impact): Promise<void> {
  const { resource } = job;
  if (!resource.before || isWiped(resource) || !("used_by" in live.body)) return;
  // The plan refuses some renames, moves and interrupting edits on account of stopped users too.
  if (relocationOf(resource) || isWorse(impact, "live")) await refuseNewUsers(job, resource, "any");
  else await refuseWorseImpact(job, resource, impact);
}

/** Fails if the plan rated the change below `impact`, and `used` has got a running user since. */
export async function refuseWorseImpact(job: Job, used: Resource, impact: Impact): Promise<void> {
  if (isWorse(impact, worstOf([job.resource, ...job.resource.edits]))) await refuseNewUsers(job, used, "running");
}

async function refuseNewUsers(job: Job, used: Resource, which: "any" | "running"): Promise<void> {
  const graph = await job.observe();
  const listed = listedAt(graph, job.on(used).address);
  if (!listed) return;
  const plannedAs = finderAmong(allUsersOf(used));
  for (const user of allUsersOf(listed)) {
    // This deploy may itself have made or started the user by now.
    if (changedPaths(used.graph).has(constructPathOf(user))) continue;
    const planned = plannedAs(user);
    const isNewUser = !planned && which === "any" && !(user.live && isImplicit(user.kind, user.live));
    if (isNewUser || (isRunning(user) && !(planned && isRunning(planned)))) {
      throw changedSincePlan(user, planned ? "has been started" : `has come to use the ${titleOf(used)}`);
    }
  }
}

const changedPaths = oncePer((graph: Graph) => new Set(graph.resources.filter(isRealChange).map(constructPathOf)));

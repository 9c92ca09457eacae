import type { Found } from "../lease/watch.js";
import { leasePrefix } from "../model/lease.js";
import { type Observation, withQueries } from "../observe/observe.js";
import type { PlannedStack, PlanRequest } from "../plan/context.js";
import { conclude, type Drafted, draftAll, type Program } from "../plan/planner.js";

export type ObservedStack = PlannedStack & { readonly state: Observation };

/** A request for a plan. Its queries and its steps go to the servers that its stacks were observed on. */
export interface Prepared extends PlanRequest {
  readonly stacks: readonly ObservedStack[];
}

export function observationsOf({ stacks }: Prepared): Observation[] {
  return [...new Set(stacks.map(({ state }) => state))];
}

export function draftOf(prepared: Prepared): Promise<Drafted> {
  return withQueries(observationsOf(prepared), () => draftAll(prepared));
}

export async function planOf(prepared: Prepared): Promise<Program> {
  return conclude(await draftOf(prepared));
}

export async function observeAgain(prepared: Prepared): Promise<Prepared> {
  const pairs = observationsOf(prepared).map(async (state) => [state, await state.again(prepared.kinds)] as const);
  const current = new Map(await Promise.all(pairs));
  return {
    ...prepared,
    stacks: prepared.stacks.map((stack) => ({ ...stack, state: current.get(stack.state) ?? stack.state })),
  };
}

export function leasesAmong(leases: readonly Found[], { state, manifest, home }: ObservedStack): Found[] {
  const prefix = leasePrefix(manifest.name, home);
  return leases.filter(({ client, address }) => client === state.client && address.name.startsWith(prefix));
}

/** The leases that the selected stacks had when their servers were listed. */
export function listedLeases(prepared: Prepared): Found[] {
  const all = observationsOf(prepared).flatMap(({ leases, client }) => leases.map((lease) => ({ ...lease, client })));
  return prepared.stacks.filter(({ selected }) => selected).flatMap((stack) => leasesAmong(all, stack));
}

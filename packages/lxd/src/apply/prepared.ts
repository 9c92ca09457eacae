import { LxdcdkError } from "@lxdcdk/core/manifest";
import { poll } from "../client/index.js";
import { DEFAULT_LOCK_TIMEOUT, type LeaseOptions } from "../lease/watch.js";
import { type Address, DEFAULT_PROJECT } from "../model/address.js";
import type { Live } from "../model/live.js";
import { MARKER_KEY, parseMarker } from "../model/marker.js";
import { type Observation, withQueries } from "../observe/observe.js";
import type { PlannedStack, PlanRequest } from "../plan/context.js";
import { conclude, type Drafted, draftAll, type Program } from "../plan/planner.js";
import { isImportName } from "../provider/archives.js";
import { isStopping, isTransferring } from "../provider/operations.js";

/** A request for a plan. Its queries and its steps go to the servers that its stacks were observed on. */
export interface Prepared extends PlanRequest {
  readonly stacks: readonly (PlannedStack & { readonly state: Observation })[];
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

/** The projects in which the server may still be moving or importing something of a stack's. */
function projectsInTransit({ state, manifest }: Prepared["stacks"][number]): Set<string | undefined> {
  const projects = state.resources.flatMap(({ address, body }) => {
    const stored = body.config?.[MARKER_KEY];
    const marker = (stored?.includes('"movingTo"') || isImportName(address.name)) && parseMarker(stored);
    if (!marker || marker.stack !== manifest.name) return [];
    return [DEFAULT_PROJECT, address.project, marker.at.project, marker.unfinished?.movingTo?.project];
  });
  return new Set(projects.map((project) => project ?? DEFAULT_PROJECT));
}

/** The instances of a stack that a run was stopping for other work than their own move, and that have not stopped. */
function instancesLeftUp({ state, manifest }: Prepared["stacks"][number]): Address[] {
  const isLeftUp = ({ marker, body }: Live): boolean =>
    marker?.unfinished?.boot === "again" &&
    !marker.unfinished.movingTo &&
    marker.stack === manifest.name &&
    body.status !== "Stopped";
  return state.resources.filter(isLeftUp).map(({ address }) => address);
}

/**
 * The server carries on with the work of a run that was killed. During a move or an import it lists two of the resource,
 * or none, and during a stop a request for a file can hang. This waits for such work to end, and reads the servers again.
 */
export async function afterKilledRuns(prepared: Prepared, options: LeaseOptions = {}): Promise<Prepared> {
  const checks = prepared.stacks
    .filter(({ selected }) => selected)
    .flatMap((stack) => [
      ...[...projectsInTransit(stack)].map((project) => () => isTransferring(stack.state.client, project)),
      ...instancesLeftUp(stack).map((address) => () => isStopping(stack.state.client, address)),
    ]);
  if (checks.length === 0) return prepared;
  const { lockTimeout = DEFAULT_LOCK_TIMEOUT, signal, onNotice } = options;
  const isBusy = async (): Promise<boolean> => (await Promise.all(checks.map((check) => check()))).includes(true);
  if (await isBusy()) {
    const message = "The server is still stopping, moving or importing what an earlier run asked for.";
    onNotice?.({ message: `${message} Waiting for up to ${lockTimeout} s.` });
    if (await poll(lockTimeout, isBusy, (busy) => !busy || signal?.aborted === true))
      throw new LxdcdkError({ message, mend: "Run this again once `operation list` no longer shows it." });
  }
  return observeAgain(prepared);
}

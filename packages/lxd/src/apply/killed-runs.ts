import { LxdcdkError } from "@lxdcdk/core/manifest";
import { type Client, type Operation, poll } from "../client/index.js";
import { DEFAULT_LOCK_TIMEOUT, type Found, LAPSE_MS, type LeaseOptions } from "../lease/watch.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { groupBy } from "../model/collections.js";
import type { Live } from "../model/live.js";
import { MARKER_KEY, parseMarker } from "../model/marker.js";
import { isImportName } from "../provider/archives.js";
import { isAbout, runningTasks } from "../provider/operations.js";
import { leasesAmong, type ObservedStack, observeAgain, type Prepared } from "./prepared.js";

// The server carries on with the operations of a run that was killed, and a plan that is made meanwhile can be wrong.

/** The operations in one project that a killed run may have begun. */
interface Suspect {
  readonly project: string | undefined;
  readonly matches: (task: Operation) => boolean;
}

/** During a move or an import, the server lists two of the resource, or none. */
function transfersOf({ state, manifest }: ObservedStack): Suspect[] {
  const projects = state.resources.flatMap(({ address, body }) => {
    const stored = body.config?.[MARKER_KEY];
    const marker = (stored?.includes('"movingTo"') || isImportName(address.name)) && parseMarker(stored);
    if (!marker || marker.stack !== manifest.name) return [];
    return [DEFAULT_PROJECT, address.project, marker.at.project, marker.unfinished?.movingTo?.project];
  });
  // Few such operations name their subject. The stop before a move counts too.
  const matches = ({ description = "" }: Operation): boolean => /migrat|mov|renam|copy|restor|stop/i.test(description);
  return projects.map((project) => ({ project, matches }));
}

/** During a stop, Incus 6.0 can hang on a request for a file. */
function stopsOf({ state, manifest }: ObservedStack): Suspect[] {
  const isLeftUp = ({ marker, body }: Live): boolean =>
    marker?.unfinished?.boot === "again" && marker.stack === manifest.name && body.status !== "Stopped";
  return state.resources.filter(isLeftUp).map(({ address: { project, name } }) => ({
    project,
    matches: (task) => /stop/i.test(task.description ?? "") && isAbout(task, name),
  }));
}

/** A lease has the server's time only to the second. */
const CLOCK_ERROR_MS = 2000;

/**
 * For part of a create or a rename, the server does not list the instance, so no marker tells of the work. The lease
 * that the run left tells when such work may have begun.
 */
function unlistedWorkOf(stack: ObservedStack, leases: readonly Found[]): Suspect[] {
  return leasesAmong(leases, stack).flatMap(({ record }) => {
    if (!record) return [];
    const [from, to] = [Date.parse(record.since) - CLOCK_ERROR_MS, Date.parse(record.renewed) + LAPSE_MS];
    const matches = ({ description = "", created_at = "" }: Operation): boolean =>
      /^((Creating|Renaming|Copying) instance|Copying snapshot)$/.test(description) &&
      Date.parse(created_at) >= from &&
      Date.parse(created_at) < to;
    return projectsOf(stack).map((project) => ({ project, matches }));
  });
}

/** The projects that a stack uses or owns, in the code or on the server. */
function projectsOf({ home, manifest, inCode = manifest, state }: ObservedStack): string[] {
  const owned = state.resources.filter(({ marker }) => marker?.stack === manifest.name).map(({ address }) => address);
  const places = [...inCode.resources, ...owned];
  return [
    ...new Set([home, ...places.map(({ kind, name, project }) => (kind === "project" ? name : (project ?? home)))]),
  ];
}

/** Returns a test for whether the suspected operations of a project still run. Any that begin later are someone else's. */
function watchProject(client: Client, project: string, suspects: readonly Suspect[]): () => Promise<boolean> {
  let first: Operation[] | undefined;
  return async () => {
    const tasks = (await runningTasks(client, project)).filter((task) => suspects.some(({ matches }) => matches(task)));
    first ??= tasks;
    return first.some(({ id }) => tasks.some((task) => task.id === id));
  };
}

/**
 * Waits for what killed runs of the selected stacks have left running, and reads the servers again. `leases` are those
 * that such runs left. Call it only while no other run holds a lease of these stacks.
 */
export async function afterKilledRuns(
  prepared: Prepared,
  leases: readonly Found[],
  options: LeaseOptions,
): Promise<Prepared> {
  const selected = prepared.stacks.filter((stack) => stack.selected);
  const checks = [...groupBy(selected, ({ state }) => state.client)].flatMap(([client, stacks]) => {
    const suspects = stacks.flatMap((stack) => [
      ...transfersOf(stack),
      ...stopsOf(stack),
      ...unlistedWorkOf(stack, leases),
    ]);
    const byProject = groupBy(suspects, ({ project }) => project ?? DEFAULT_PROJECT);
    return [...byProject].map(([project, here]) => watchProject(client, project, here));
  });
  if (checks.length === 0) return prepared;
  const { lockTimeout = DEFAULT_LOCK_TIMEOUT, signal, onNotice } = options;
  const isBusy = async (): Promise<boolean> => (await Promise.all(checks.map((check) => check()))).includes(true);
  if (await isBusy()) {
    const message = "The server is still creating, stopping, moving or importing what an earlier run asked for.";
    onNotice?.({ message: `${message} Waiting for up to ${lockTimeout} s.` });
    if (await poll(lockTimeout, isBusy, (busy) => !busy || signal?.aborted === true))
      throw new LxdcdkError({ message, mend: "Run this again once `operation list` no longer shows it." });
  }
  return observeAgain(prepared);
}

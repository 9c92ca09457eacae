import { setTimeout as sleep } from "node:timers/promises";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, hasCode, type Operation, poll, retry, ServerError } from "../../client/index.js";
import { keyOf } from "../../model/address.js";
import { configField } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import type { Job, Step } from "../../provider/job.js";
import { runningTasks } from "../../provider/operations.js";
import { isNew, type Resource, targetsOf } from "../../provider/resource.js";
import { stateOf } from "./addresses.js";
import { bootSecondsOf, isUp, isVirtualMachine, lastStart, profilesOf } from "./state.js";

export const DEFAULT_STOP_TIMEOUT = 60;
const CLEANUP_SECONDS = 30;
const REMINDER_AFTER = 5;
const LOG_LINES = 10;

interface StateChange {
  readonly action: "start" | "stop" | "restart" | "unfreeze";
  readonly timeout?: number;
  readonly force?: true;
}

/** A state change that the server reported as failed, and how the instance was afterwards. */
interface Failure {
  readonly error: ServerError;
  /** Absent: the instance is gone. */
  readonly live: Live | undefined;
  readonly hasProcesses: boolean;
}

function stopTimeoutOf({ resource }: Job): number {
  return Math.ceil((resource.marker ?? resource.live?.marker)?.stopTimeout ?? DEFAULT_STOP_TIMEOUT);
}

/** Changes the power state, and tries again while the instance is busy. A failure is returned with the state after it. */
async function setState(job: Job, change: StateChange): Promise<Failure | undefined> {
  try {
    await retry(
      { when: (error) => hasCode(error, "busy"), retries: 9, minTimeout: 200, maxTimeout: 1200 },
      async (attempt) => {
        // The work that kept it busy may have put another instance in its place.
        if (attempt > 1 && change.action !== "start") await job.confirm();
        await job.client.write("PUT", job.api.url(job.address, "state"), change);
      },
    );
    return undefined;
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    return { error, ...(await afterCleanup(job)) };
  }
}

/**
 * Waits for the cleanup after a stop or a failed start. Meanwhile the instance has no processes and its status is
 * "Running", though it can be "Stopped" or "Error" for a moment. So those two count only when read twice in a row.
 */
function afterCleanup(job: Job): Promise<Omit<Failure, "error">> {
  let former: string | undefined;
  const read = async () => ({ hasProcesses: await hasProcesses(job), live: await job.read() });
  return poll(CLEANUP_SECONDS, read, ({ live, hasProcesses }) => {
    const isSteady = live?.body.status === former && (former === "Stopped" || former === "Error");
    former = live?.body.status;
    return !live || hasProcesses || isSteady;
  });
}

async function hasProcesses({ address, client, remotes }: Job): Promise<boolean> {
  const state = await stateOf(address).run(client, remotes);
  return state !== undefined && state.pid > 0 && state.processes !== 0;
}

function isStopped({ live }: Failure): boolean {
  return live !== undefined && !isUp(live);
}

export async function start(job: Job): Promise<void> {
  job.progress("starting");
  let failure = await setState(job, { action: "start" });
  // The server also says this during the cleanup after a stop.
  if (failure?.error.code === "already-running" && isStopped(failure)) {
    failure = await setState(job, { action: "start" });
  }
  if (!failure || failure.hasProcesses) return;
  const { error } = failure;
  throw new LxdcdkError(`It could not start: ${error.reason}${await logTail(job)}`, { cause: error });
}

export async function thaw(job: Job): Promise<void> {
  const failure = await setState(job, { action: "unfreeze" });
  if (!failure || (failure.hasProcesses && failure.live?.body.status !== "Frozen")) return;
  if (!isStopped(failure)) throw failure.error;
  await start(job);
}

/** Restarts an instance in one request, since a stop would delete an ephemeral one. */
export async function reboot(job: Job): Promise<void> {
  job.progress("restarting");
  const failure = await setState(job, { action: "restart", timeout: stopTimeoutOf(job) });
  if (!failure) return;
  // The server does not start a guest that stopped just as the time was up.
  if (!isStopped(failure)) throw failure.error;
  await start(job);
}

/** Returns the server's error only if the instance is still up. */
async function tryToStop(job: Job, how: Omit<StateChange, "action">): Promise<ServerError | undefined> {
  const failure = await setState(job, { action: "stop", ...how });
  // The stop may have failed because another instance has taken this one's place, which must not be killed or deleted.
  if (failure) await job.confirm();
  return failure?.live && isUp(failure.live) ? failure.error : undefined;
}

export const stop: Step = (job) => shutDown(job, "fail");

/** Only an instance that is about to be wiped is killed when its time is up. */
export const stopOrKill: Step = (job) => shutDown(job, "kill");

async function shutDown(job: Job, whenLate: "fail" | "kill"): Promise<void> {
  job.progress("stopping");
  const timeout = stopTimeoutOf(job);
  const stopping = tryToStop(job, { timeout });
  let [error] = await Promise.all([stopping, remindWhileBooting(job, stopping, timeout)]);
  if (error && whenLate === "kill") error = await tryToStop(job, { force: true });
  if (!error) return;
  throw new LxdcdkError({
    message: `It did not stop within ${timeout} s, and is still running: ${error.reason}`,
    mend: "Raise stopTimeout, or stop it yourself.",
  });
}

/** An init system that is still starting misses a request to stop. Each further request joins the stop that is under way. */
async function remindWhileBooting(job: Job, stopping: Promise<unknown>, timeout: number): Promise<void> {
  const { resource } = job;
  if (!resource.live) return;
  const bootedAt = Date.parse(lastStart(resource.live)) + bootSecondsOf(resource) * 1000;
  const hasEnded = stopping.then(() => true);
  const reminders: Promise<unknown>[] = [];
  for (let left = timeout - REMINDER_AFTER; left > 0 && Date.now() < bootedAt; left -= REMINDER_AFTER) {
    if (await Promise.race([hasEnded, sleep(REMINDER_AFTER * 1000, false, { ref: false })])) break;
    // The first request reports any failure, also if another instance has taken this one's place.
    if (!(await hasProcesses(job)) || !(await job.confirm().catch(() => undefined))) break;
    reminders.push(tryToStop(job, { timeout: left }).catch(() => undefined));
  }
  await Promise.all(reminders);
}

async function logTail(job: Job): Promise<string> {
  const file = isVirtualMachine(job.resource) ? "qemu.log" : "lxc.log";
  // The log only adds to a failure that is reported either way.
  const log = await job.client.text(job.api.url(job.address, "logs", file)).catch(() => "");
  const lines = log.split("\n").filter((line) => line.trim() !== "");
  return lines.length > 0 ? `\nThe end of ${file}:\n${lines.slice(-LOG_LINES).join("\n")}` : "";
}

/**
 * Waits for the instance's running operations, which a killed deploy may have left. It takes only one at a time.
 * `listing` takes the place of the first request for the project's operations.
 */
export async function awaitIdle(job: Job, listing?: Promise<Operation[]>): Promise<void> {
  const { project, name } = job.address;
  const { at, unfinished } = job.resource.live?.marker ?? {};
  // A rename is listed under the former name.
  const own = [name, at?.name ?? name].map((each) => apiPath(["instances", each]));
  const isOnIt = ({ resources, metadata }: Operation): boolean =>
    [...(resources?.instances ?? []), String(metadata?.entity_url)].some((url) =>
      own.includes(url.split("?")[0] ?? ""),
    );
  const list = (): Promise<Operation[]> => runningTasks(job.client, project);
  if ((await (listing ?? list())).some(isOnIt)) {
    job.progress("waiting for an earlier operation");
    await poll(stopTimeoutOf(job), list, (tasks) => !tasks.some(isOnIt));
  }
  // The rename may have gone through since the plan was made.
  if (unfinished?.movingTo?.name === job.resource.address.name && !(await job.read())) job.useNewAddress();
}

/**
 * Wraps a step that may mount the instance's volumes. The server shifts the owners of a volume's files at its first
 * mount, and shifts them twice if two containers mount it at once.
 */
export function mounting(instance: Resource, step: Step): Step {
  const { graph, after } = instance;
  const isUnshifted = (volume: Resource): boolean =>
    volume.kind.name === "volume" && (isNew(volume) || !volume.before?.has(configField("volatile.idmap.last")));
  return (job) => {
    const layers = [...profilesOf(instance, after), instance];
    const volumes = layers.flatMap((layer) => targetsOf(graph.links(layer, "after"))).filter(isUnshifted);
    const keys = volumes.map(({ address }) => `first mount of ${keyOf(address)}`);
    return job.client.locks.hold(keys, () => step(job));
  };
}

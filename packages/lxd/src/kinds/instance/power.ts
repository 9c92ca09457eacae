import { setTimeout as sleep } from "node:timers/promises";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, ServerError } from "../../client/index.js";
import type { Job } from "../job.js";
import { stateOf } from "./addresses.js";
import { isVirtualMachine } from "./effects.js";
import { isUp, lastStart } from "./status.js";

const DEFAULT_STOP_TIMEOUT = 60;
const BOOT_MS = 60_000;
const REMINDER_AFTER = 5;
const LOG_LINES = 10;

function setState(job: Job, request: object): Promise<void> {
  return job.client.write("PUT", job.draft.kind.url(job.address, "state"), request);
}

function stopTimeoutOf({ draft }: Job): number {
  return Math.ceil((draft.marker ?? draft.live?.marker)?.stopTimeout ?? DEFAULT_STOP_TIMEOUT);
}

/** Runs a state change, and gives the server's complaint only if the instance did not end up as wanted anyway. */
async function attempt(job: Job, request: object, wantedUp: boolean): Promise<ServerError | undefined> {
  try {
    await setState(job, request);
    return undefined;
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    const live = await job.read();
    const isAsWanted = wantedUp ? await hasProcesses(job) : !live || !isUp(live);
    return isAsWanted ? undefined : error;
  }
}

/** The status does not tell: it is "Running" while the server cleans up after a stop or a failed start. */
async function hasProcesses({ address, client, remotes }: Job): Promise<boolean> {
  const state = await stateOf(address).answer(client, remotes);
  return state !== undefined && state.pid > 0 && state.processes !== 0;
}

export async function start(job: Job): Promise<void> {
  job.progress("starting");
  const error = await attempt(job, { action: "start" }, true);
  if (error) throw new LxdcdkError(`It could not start: ${error.reason}${await logTail(job)}`, { cause: error });
}

export function thaw(job: Job): Promise<void> {
  return setState(job, { action: "unfreeze" });
}

/** An ephemeral instance survives this, but not a stop. */
export function reboot(job: Job): Promise<void> {
  job.progress("restarting");
  return setState(job, { action: "restart", timeout: stopTimeoutOf(job) });
}

/** Only an instance that is about to be wiped is killed when its time is up. */
export async function stop(job: Job, whenLate: "fail" | "kill"): Promise<void> {
  job.progress("stopping");
  const timeout = stopTimeoutOf(job);
  const stopping = attempt(job, { action: "stop", timeout }, false);
  let [error] = await Promise.all([stopping, remindIfBooting(job, stopping, timeout)]);
  if (error && whenLate === "kill") error = await attempt(job, { action: "stop", force: true }, false);
  if (!error) return;
  throw new LxdcdkError({
    message: `It did not stop within ${timeout} s, and is still running: ${error.reason}`,
    mend: "Raise stopTimeout, or stop it yourself.",
  });
}

/** An init system that is still starting lets a request to stop pass. A second one joins the stop that is under way. */
async function remindIfBooting(job: Job, stopping: Promise<unknown>, timeout: number): Promise<void> {
  const { live } = job.draft;
  if (!live || Date.now() - Date.parse(lastStart(live)) > BOOT_MS || timeout <= REMINDER_AFTER) return;
  const isLate = await Promise.race([stopping.then(() => false), sleep(REMINDER_AFTER * 1000, true, { ref: false })]);
  if (isLate && (await hasProcesses(job))) {
    await attempt(job, { action: "stop", timeout: timeout - REMINDER_AFTER }, false);
  }
}

async function logTail(job: Job): Promise<string> {
  const file = isVirtualMachine(job.draft) ? "qemu.log" : "lxc.log";
  // The log only adds to a failure that is reported either way.
  const log = await job.client.text(job.draft.kind.url(job.address, "logs", file)).catch(() => "");
  const lines = log.split("\n").filter((line) => line.trim() !== "");
  return lines.length > 0 ? `\nThe end of ${file}:\n${lines.slice(-LOG_LINES).join("\n")}` : "";
}

interface Operation {
  readonly class: string;
  readonly resources: Readonly<Record<string, readonly string[]>> | null;
  /** Where LXD 6 names the instance. */
  readonly metadata: { readonly entity_url?: string } | null;
}

/** A deploy that was killed leaves its operations running, and an instance takes one at a time. */
export async function awaitIdle(job: Job): Promise<void> {
  const { project, name } = job.address;
  const { at, unfinished } = job.draft.live?.marker ?? {};
  // A rename is listed under the former name.
  const own = [name, at?.name ?? name].map((each) => apiPath(["instances", each]));
  const isOnIt = ({ class: type, resources, metadata }: Operation): boolean =>
    type === "task" &&
    [...(resources?.instances ?? []), metadata?.entity_url].some((url) => own.includes(url?.split("?")[0] ?? ""));
  for (const deadline = Date.now() + stopTimeoutOf(job) * 1000; Date.now() < deadline; await sleep(200)) {
    const operations = await job.client.get<{ running?: Operation[] }>(
      apiPath(["operations"], { project, recursion: 1 }),
    );
    if (!operations.running?.some(isOnIt)) break;
    job.progress("waiting for an earlier operation");
  }
  // The rename may have gone through since the plan was made.
  if (unfinished?.movingTo?.name === job.draft.address.name && !(await job.read())) job.arrived();
}

import { sameAddress } from "../../model/address.js";
import type { Live } from "../../model/live.js";
import type { Marker } from "../../model/marker.js";
import { clearIntent, confirm, type Job, recordIntent, runSteps, type Step, type Steps } from "../../provider/job.js";
import { changedSincePlan } from "../../provider/recheck.js";
import { isRunning, type Resource, relocationOf } from "../../provider/resource.js";
import { postNewName } from "../../provider/rest.js";
import { awaitHealthy } from "./health.js";
import { moveToMember } from "./placement.js";
import { awaitIdle, mounting, reboot, start, stop, thaw } from "./power.js";
import { isUp, lastStart, willRun } from "./state.js";

export function updateInstance(resource: Resource): Steps {
  const { address, live, edits } = resource;
  const [restarts, isRenamed] = [resource.impact === "restart", relocationOf(resource) !== undefined];
  const boot = bootOf(resource);
  const reboots = restarts && live?.body.ephemeral;
  const thaws = !restarts && edits.some(({ id, before }) => id === "running" && before === "frozen");
  const starts = willRun(resource) && (boot !== undefined || !isRunning(resource));
  const write: Step = (job) =>
    job.commit((current) => ({ unfinished: boot && { boot }, ...awaitingRestart(resource, current) }));
  return [
    live?.marker?.unfinished && awaitIdle,
    (isRenamed || restarts) && recordIntent({ boot, movingTo: isRenamed ? address : undefined }),
    ...(isStoppedByUpdate(resource) ? [confirm, stop] : []),
    isRenamed && renameUnlessDone,
    edits.some(({ id }) => id === "target") && moveToMember,
    mounting(resource, write),
    reboots ? reboot : thaws ? thaw : starts && mounting(resource, startIfStopped),
    ...(boot ? [awaitHealthy, clearIntent] : []),
  ];
}

/** An ephemeral instance is restarted in one request, with no stop. */
export function isStoppedByUpdate(resource: Resource): boolean {
  return (
    isRunning(resource) && (!willRun(resource) || (resource.impact === "restart" && !resource.live?.body.ephemeral))
  );
}

/** Guards a stop that was planned for an instance that was not ephemeral. */
export function refuseEphemeral(instance: Resource, { body }: Live): void {
  if (body.ephemeral) throw changedSincePlan(instance, "would be deleted by a stop: it has become ephemeral");
}

/** What the marker must say until the instance is up and healthy, if anything. */
export function bootOf(resource: Resource): "first" | "again" | undefined {
  if (!willRun(resource)) return undefined;
  if (resource.rolling) return "again";
  const isChecked = !isRunning(resource) && resource.desired?.manifest.options?.waitFor !== undefined;
  return isChecked || resource.action === "replace" || resource.live?.marker?.unfinished?.boot ? "first" : undefined;
}

function awaitingRestart(resource: Resource, live: Live): Partial<Marker> {
  if (!isUp(live) || resource.pendingRestart.length === 0) return {};
  const since = lastStart(live);
  return { awaitingRestart: Object.fromEntries(resource.pendingRestart.map((part) => [part, since])) };
}

/** The server finishes a rename whose deploy was killed, and may have done so since the plan was made. */
async function renameUnlessDone(job: Job): Promise<void> {
  if (!sameAddress(job.address, job.resource.address)) await postNewName(job);
  job.useNewAddress();
}

async function startIfStopped(job: Job): Promise<void> {
  const live = await job.read();
  if (live && !isUp(live)) await start(job);
}

/** Stops an instance for the steps of another resource's change, such as the rename of a volume that it mounts. */
export function whileStopped(instance: Resource | undefined, steps: Steps): Steps {
  if (!instance) return steps;
  const resumes = willRun(instance);
  const pause: Step = async (job) => {
    const paused = job.on(instance);
    const live = await paused.confirm();
    if (!live || !isUp(live)) return runSteps(job, steps);
    await job.confirm();
    refuseEphemeral(instance, live);
    await runSteps(paused, [resumes && recordIntent({ boot: "again" }), stop]);
    await runSteps(job, steps).finally(() => resumes && start(paused));
    if (resumes) await runSteps(paused, [awaitHealthy, clearIntent]);
  };
  return [pause];
}

import { configKeyOf } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { type Marker, unlessEmpty } from "../../model/marker.js";
import { clearIntent, confirm, type Job, recordIntent, type Step, type Steps } from "../../provider/job.js";
import { resumeService } from "../../provider/quiesce.js";
import { changedSincePlan } from "../../provider/recheck.js";
import { isRunning, type Resource, relocationOf } from "../../provider/resource.js";
import { awaitHealthy } from "./health.js";
import { CLOUD_INIT_ID, identityIn, restoreIdentity } from "./identity.js";
import { isCloudInitKey } from "./impacts.js";
import { commitMoved, isMoved, relocationSteps } from "./move.js";
import { awaitIdle, mounting, reboot, start, stop, thaw } from "./power.js";
import { isUp, lastStart, willRun } from "./state.js";

export function updateInstance(resource: Resource): Steps {
  const { live, edits } = resource;
  const restarts = resource.impact === "restart";
  const boot = bootOf(resource);
  const reboots = restarts && live?.body.ephemeral;
  const thaws = !restarts && edits.some(({ id, before }) => id === "running" && before === "frozen");
  const starts = willRun(resource) && (boot !== undefined || !isRunning(resource));
  const moves = resource.desired !== undefined && isMoved(resource);
  const unfinished = (marker: Marker | undefined): Partial<Marker> => ({
    unfinished: unlessEmpty({ boot, identity: marker?.unfinished?.identity }),
  });
  const write: Step = (job) =>
    moves
      ? commitMoved(job, unfinished)
      : job.commit((current) => ({ ...unfinished(current.marker), ...awaitingRestart(resource, current) }));
  const renewsCloudInit = edits.some(({ id }) => isCloudInitKey(configKeyOf(id) ?? ""));
  return [
    live?.marker?.unfinished && awaitIdle,
    live?.marker?.unfinished?.quiesced && resumeService,
    ...(resource.desired ? stopAndRelocate(resource) : []),
    mounting(resource, write),
    (moves || live?.marker?.unfinished?.identity !== undefined) && ((job) => restoreIdentity(job, renewsCloudInit)),
    reboots ? reboot : thaws ? thaw : starts && mounting(resource, startIfStopped),
    ...(boot ? [awaitHealthy, clearIntent] : []),
  ];
}

/** The steps before the write: they stop the instance if it has to be, and take it to where it is to be. */
export function stopAndRelocate(resource: Resource): Steps {
  const { address, live, restoration } = resource;
  const [moves, boot] = [isMoved(resource), bootOf(resource)];
  const movingTo = moves || relocationOf(resource) ? address : undefined;
  const identity = moves && live ? { ...identityIn(live.fields), ...live.marker?.unfinished?.identity } : undefined;
  // Under another name, the guest is meant to run its first-boot steps again.
  if (identity && live?.address.name !== address.name) delete identity[CLOUD_INIT_ID];
  const isRecorded = movingTo !== undefined || restoration !== undefined || resource.impact === "restart";
  return [
    isRecorded && recordIntent({ boot, movingTo, ...(identity && { identity }) }),
    ...(isStoppedByUpdate(resource) ? [confirm, stop] : []),
    ...relocationSteps(resource),
  ];
}

/** An ephemeral instance is restarted in one request, with no stop. */
export function isStoppedByUpdate(resource: Resource): boolean {
  return (
    isRunning(resource) &&
    (!willRun(resource) ||
      resource.action === "restore" ||
      (resource.impact === "restart" && !resource.live?.body.ephemeral))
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
  return isChecked || resource.action === "replace" || resource.restoration || resource.live?.marker?.unfinished?.boot
    ? "first"
    : undefined;
}

function awaitingRestart(resource: Resource, live: Live): Partial<Marker> {
  if (!isUp(live) || resource.pendingRestart.length === 0) return {};
  const since = lastStart(live);
  return { awaitingRestart: Object.fromEntries(resource.pendingRestart.map((part) => [part, since])) };
}

async function startIfStopped(job: Job): Promise<void> {
  const live = await job.read();
  if (live && !isUp(live)) await start(job);
}

import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, type WriteOptions } from "../../client/index.js";
import { keyOf } from "../../model/address.js";
import type { Body } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import type { Marker } from "../../model/marker.js";
import { baselineOf } from "../baseline.js";
import { isRunning } from "../draft.js";
import type { Job } from "../job.js";
import { deleteConfirmed, planned } from "../procedures.js";
import { awaitHealthy } from "./health.js";
import { getsOwnRootDisk } from "./initial.js";
import { moveIfPlanned, targetOf } from "./placement.js";
import { awaitIdle, reboot, start, stop, thaw } from "./power.js";
import { isStoppedByUpdate } from "./recheck.js";
import { confirmWipe } from "./refusals.js";
import { postFromSource } from "./source.js";
import { hasNeverRun, isUp, lastStart, willRun } from "./status.js";

export async function postInstance(job: Job, body: Body): Promise<void> {
  const { address } = job.draft;
  const path = apiPath(["instances"], { project: address.project, target: targetOf(job.draft) });
  const options: WriteOptions = { onProgress: ({ message, percent }) => job.progress(message, percent) };
  await postFromSource(job, { name: address.name, ...body }, (request) =>
    job.client.write("POST", path, request, options),
  );
}

export async function createInstance(job: Job): Promise<void> {
  const { draft } = job;
  const { declared, marker } = planned(draft);
  if (draft.live) await removeHalfMade(job);
  job.arrived();

  const starts = willRun(draft);
  const isChecked = starts && declared.resource.options?.waitFor !== undefined;
  const unfinished = { create: true, boot: isChecked ? "first" : undefined } as const;
  await postInstance(job, await job.bodyOf(declared.wanted, { ...marker, unfinished }));
  // An OCI image adds its environment and entry point. Where the server adds nothing, the read is spared.
  if (job.client.server.extensions.has("instance_oci") || getsOwnRootDisk(draft)) {
    await job.revise(draft, ({ marker, fields }) => ({
      marker: marker && { ...marker, baseline: baselineOf(fields, declared.wanted) },
    }));
  }
  if (starts) await start(job);
  if (isChecked) await awaitHealthy(job);
  if (isChecked || !starts) await job.finish();
}

async function removeHalfMade(job: Job): Promise<void> {
  await awaitIdle(job);
  await deleteConfirmed(job, async (live) => {
    if (!hasNeverRun(live)) throw new LxdcdkError("It has been started since the plan was made. Deploy again.");
  });
}

export async function updateInstance(job: Job): Promise<void> {
  const { draft } = job;
  if (draft.live?.marker?.unfinished) await awaitIdle(job);
  const runs = willRun(draft);
  const restarts = draft.impact === "restart";
  const isRenamed = keyOf(job.address) !== keyOf(draft.address);
  const reboots = restarts && draft.live?.body.ephemeral === true;
  const boot = bootOf(job);

  if (isRenamed || restarts) await job.intend({ boot, movingTo: isRenamed ? draft.address : undefined });
  if (isStoppedByUpdate(draft)) {
    await job.confirm();
    await stop(job, "fail");
  }
  if (isRenamed) {
    await draft.kind.relocate(job);
    job.arrived();
  }
  await moveIfPlanned(job);

  let current = draft.live;
  await job.commit((live) => {
    current = live;
    return { unfinished: boot && { boot }, ...awaitingRestart(job, live) };
  });

  if (reboots) await reboot(job);
  else if (draft.edits.some(({ id, before }) => id === "running" && before === "frozen") && !restarts) await thaw(job);
  else if (runs && current && !isUp(current) && (boot || !isRunning(draft))) await start(job);
  if (boot) await proveHealthy(job);
}

/** What the marker must say until the instance is up and healthy, if anything. */
export function bootOf({ draft }: Job): "first" | "again" | undefined {
  if (!willRun(draft)) return undefined;
  if (draft.rolling) return "again";
  const isChecked = !isRunning(draft) && draft.declared?.resource.options?.waitFor !== undefined;
  return isChecked || draft.action === "replace" || draft.live?.marker?.unfinished?.boot ? "first" : undefined;
}

export async function proveHealthy(job: Job): Promise<void> {
  await awaitHealthy(job);
  await job.finish();
}

function awaitingRestart({ draft }: Job, live: Live): Partial<Marker> {
  if (!isUp(live) || draft.pendingRestart.length === 0) return {};
  const since = lastStart(live);
  return { awaitingRestart: Object.fromEntries(draft.pendingRestart.map((part) => [part, since])) };
}

export async function removeInstance(job: Job): Promise<void> {
  // No marker tells of the stop before a delete.
  await awaitIdle(job);
  await deleteConfirmed(job, async (live) => {
    await confirmWipe(job, live);
    if (isUp(live)) await stop(job, "kill");
  });
}

import { LxdcdkError } from "@lxdcdk/core/manifest";
import { unlessEmpty } from "../model/marker.js";
import type { Job } from "./job.js";
import { isRunning, titleOf } from "./resource.js";

// The hooks around a backup. The marker shows a service as quiesced in between, so that a later run resumes it.

const HOOK_SECONDS = 600;

export async function quiesceService(job: Job): Promise<void> {
  if (job.resource.live?.marker?.unfinished?.quiesced) await resumeService(job);
  await job.recordIntent({ quiesced: true });
  await runHook(job, "before");
}

export async function resumeService(job: Job): Promise<void> {
  await runHook(job, "after");
  await job.modify(({ marker }) => ({
    marker: marker && { ...marker, unfinished: unlessEmpty({ ...marker.unfinished, quiesced: undefined }) },
  }));
}

async function runHook(job: Job, when: "before" | "after"): Promise<void> {
  const { resource } = job;
  const command = resource.desired?.manifest.options?.backup?.[when];
  if (!command || !isRunning(resource)) return;
  job.progress(`running the hook ${when} the backup`);
  await resource.kind.power?.run(job, { command, timeout: HOOK_SECONDS }, undefined).catch((cause: unknown) => {
    if (!LxdcdkError.is(cause)) throw cause;
    throw new LxdcdkError(`The hook ${when} the backup failed in the ${titleOf(resource)}. ${cause.message}`, {
      cause,
    });
  });
}

import { ServerError } from "../client/index.js";
import { sameAddress } from "../model/address.js";
import type { Live } from "../model/live.js";
import type { Marker } from "../model/marker.js";
import { baselineOf } from "./baseline.js";
import type { Declared, Draft } from "./draft.js";
import type { Job } from "./job.js";

/** The parts of a draft that every create and update has. */
export function planned({ declared, marker }: Draft): { declared: Declared; marker: Marker } {
  if (!declared || !marker) throw new Error("Only a declared resource can be created or updated.");
  return { declared, marker };
}

export async function createWithBaseline(job: Job): Promise<void> {
  const { kind } = job.draft;
  const { declared, marker } = planned(job.draft);
  const takesOneWrite = kind.storesAsGiven && !kind.markerHost;
  job.arrived();
  if (kind.isShared(job.address)) return takeOver(job);
  if (kind.markerHost) await job.intend({ create: true });
  await kind.post(
    job,
    await job.bodyOf(declared.wanted, takesOneWrite ? marker : { ...marker, unfinished: { create: true } }),
  );
  if (takesOneWrite) return;
  await job.revise(job.draft, ({ address, fields }) => ({
    marker: { ...marker, at: address, baseline: baselineOf(fields, declared.wanted) },
  }));
}

/** A shared resource that came with what holds it is empty, so there is nothing to put back later. */
function takeOver(job: Job): Promise<void> {
  const { declared, marker } = planned(job.draft);
  return job.revise(job.draft, () => ({ changes: [...declared.wanted].map(([id, after]) => ({ id, after })), marker }));
}

export async function updateInPlace(job: Job): Promise<void> {
  await relocateIfMoved(job);
  await job.commit();
}

export async function relocateIfMoved(job: Job): Promise<void> {
  const { kind, address } = job.draft;
  if (sameAddress(job.address, address)) return;
  await job.intend({ movingTo: address });
  await kind.relocate(job);
  job.arrived();
}

/** `prepare` does what the server wants done first. A resource that is already gone counts as deleted. */
export async function deleteConfirmed(job: Job, prepare?: (live: Live) => Promise<void>): Promise<void> {
  const live = await job.confirm();
  if (!live) return;
  await prepare?.(live);
  await job.client.write("DELETE", job.draft.kind.url(job.address)).catch(async (error: unknown) => {
    // A 404 may be about anything that the server looked at on the way.
    if (!(error instanceof ServerError && error.status === 404) || (await job.read())) throw error;
  });
}

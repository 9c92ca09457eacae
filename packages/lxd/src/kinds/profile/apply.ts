import type { Json } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import type { Body } from "../../model/fields.js";
import type { Marker } from "../../model/marker.js";
import type { Draft } from "../draft.js";
import { devicesOf, isRootDisk, partOf } from "../instance/expanded.js";
import { lastStart } from "../instance/status.js";
import type { Job } from "../job.js";
import { relocateIfMoved } from "../procedures.js";

/**
 * The server saves a profile even when some instance rejects it, and repeating the request applies nothing.
 * So the marker keeps the earlier values until a request has gone through for every instance.
 */
export async function updateProfile(job: Job): Promise<void> {
  const { draft } = job;
  const holders = draft.scene.users(draft).filter(({ held }) => held);
  if (holders.length > 0) await job.confirm();
  await Promise.all(holders.map((instance) => giveHeldValues(job, instance)));
  await relocateIfMoved(job);

  const unpropagated = draft.live?.marker?.unfinished?.propagate;
  if (unpropagated) await propagateAgain(job, unpropagated);

  const propagate = { ...earlierValues(draft), ...unpropagated };
  const isAtRisk = Object.keys(propagate).length > 0;
  const awaitingRestart = await awaitedParts(job);
  await job.commit(({ marker }) => ({
    awaitingRestart: awaitingRestart ? { ...marker?.awaitingRestart, ...awaitingRestart } : marker?.awaitingRestart,
    unfinished: isAtRisk ? { propagate } : undefined,
  }));
  if (isAtRisk && draft.marker) await job.finish();
}

async function giveHeldValues(job: Job, instance: Draft): Promise<void> {
  const held = [...(instance.held ?? [])];
  // As declared fields, they are unset by whichever deploy gets to this instance.
  const declared = Object.fromEntries(held.map(([id]) => [id, ""]));
  await job.revise(instance, ({ marker }) => ({
    changes: held.map(([id, after]) => ({ id, after })),
    marker: marker && { ...marker, declared: { ...declared, ...marker.declared } },
  }));
}

async function propagateAgain(job: Job, earlier: Readonly<Record<string, Json>>): Promise<void> {
  const { draft } = job;
  const ids = Object.keys(earlier);
  const edited = new Set(draft.edits.map(({ id }) => partOf(id)));
  await job.revise(draft, ({ marker }) => ({
    marker,
    changes: ids.map((id) => ({ id, after: earlier[id] ?? undefined })),
  }));
  // What the plan edits goes straight to its new value. The rest returns to the one it had.
  const changes = ids.map((id) => ({ id, after: (edited.has(partOf(id)) ? draft.after : draft.before)?.get(id) }));
  await job.revise(draft, ({ marker }) => ({ marker, changes }));
}

/** The values from before the edits that running instances must take at once. */
function earlierValues(draft: Draft): Record<string, Json> {
  const roots = [...devicesOf(draft.before ?? new Map())].filter(([, device]) => isRootDisk(device));
  const parts = new Set(
    draft.edits
      .filter(
        ({ id, impact }) =>
          impact === "live" || impact === "interrupt" || (impact === "next-boot" && id.startsWith("devices ")),
      )
      .map(({ id }) => partOf(id)),
  );
  // Taking back a root disk's size would shrink it.
  for (const [name] of roots) parts.delete(`devices.${name}`);
  for (const { id, secret } of draft.edits) if (secret) parts.delete(partOf(id));
  const edits = draft.edits.filter(({ id }) => parts.has(partOf(id)));
  return Object.fromEntries(edits.map(({ id, before = null }) => [id, before as Json]));
}

/** Whatever has started by now runs with the old values. The time is the server's, read just before the write. */
async function awaitedParts({ draft, client }: Job): Promise<Marker["awaitingRestart"]> {
  const parts = draft.edits.flatMap(({ id, impact }) => (impact === "next-boot" && partOf(id)) || []);
  if (parts.length === 0) return undefined;
  const projects = new Set(draft.reaches.map(({ instance }) => instance.address.project));
  const lists = [...projects].map((project) => client.get<Body[]>(apiPath(["instances"], { project, recursion: 1 })));
  const starts = (await Promise.all(lists)).flat().map((body) => Date.parse(lastStart({ body })));
  const since = new Date(starts.reduce((latest, start) => Math.max(latest, start), 0)).toISOString();
  return Object.fromEntries(parts.map((part) => [part, since]));
}

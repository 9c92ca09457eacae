import { CATALOG } from "@lxdcdk/core/catalog";
import type { Json } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import type { Body } from "../../model/body.js";
import { devicesOf, isRootDisk } from "../../model/devices.js";
import { deviceOf, idsIn, partOf } from "../../model/fields.js";
import type { Marker } from "../../model/marker.js";
import { clearIntent, confirm, type Job, type Step, type Steps } from "../../provider/job.js";
import type { Resource } from "../../provider/resource.js";
import { renameSteps, restKind } from "../../provider/rest.js";
import { takeClaims } from "../instance/claims.js";
import { ignoredCloudInit, isSameCloudConfig } from "../instance/cloud-init.js";
import { waitingParts } from "../instance/impacts.js";
import { refuseSharedDnsNamesOfUsers } from "../instance/nic-conflicts.js";
import { lastStart } from "../instance/state.js";
import { recheckProfile, reviewProfile } from "./review.js";

export const profile = restKind(CATALOG.profile, {
  impacts: null,
  serverMade: { isBuiltIn: ({ name }) => name === "default" },
  schema: { ignored: ignoredCloudInit, storedAs: isSameCloudConfig },
  review: {
    desired: [reviewProfile],
    removed: [reviewProfile],
    final: [refuseSharedDnsNamesOfUsers, takeClaims],
    recheck: recheckProfile,
  },
  update: updateProfile,
});

/**
 * The server saves a profile even when some instance rejects it, and repeating the request applies nothing.
 * So the marker keeps the earlier values until a request has gone through for every instance.
 */
function updateProfile(resource: Resource): Steps {
  const pinning = resource.graph.users(resource).filter(({ pinned }) => pinned);
  const unpropagated = resource.live?.marker?.unfinished?.propagate;
  const propagate = { ...earlierValues(resource), ...unpropagated };
  const isAtRisk = Object.keys(propagate).length > 0;
  const write: Step = async (job) => {
    const awaited = await awaitedParts(job);
    await job.commit(({ marker }) => ({
      awaitingRestart: awaited ? { ...marker?.awaitingRestart, ...awaited } : marker?.awaitingRestart,
      unfinished: isAtRisk ? { propagate } : undefined,
    }));
  };
  return [
    pinning.length > 0 && confirm,
    (job) => Promise.all(pinning.map((instance) => writePinned(job, instance))),
    ...renameSteps(resource),
    unpropagated && ((job) => propagateAgain(job, unpropagated)),
    write,
    isAtRisk && resource.marker && clearIntent,
  ];
}

function writePinned(job: Job, instance: Resource): Promise<void> {
  const writes = [...(instance.pinned ?? [])].map(([id, after]) => ({ id, after }));
  // The marker lists pinned values as declared, so that the next deploy of this instance unsets them.
  const declared = Object.fromEntries(writes.map(({ id }) => [id, ""]));
  return job.modify(
    ({ marker }) => ({ writes, marker: marker && { ...marker, declared: { ...declared, ...marker.declared } } }),
    instance,
  );
}

async function propagateAgain(job: Job, earlier: Readonly<Record<string, Json>>): Promise<void> {
  const { resource } = job;
  const ids = idsIn(earlier);
  const edited = new Set(resource.edits.map(({ id }) => partOf(id)));
  await job.modify(({ marker }) => ({
    marker,
    writes: ids.map((id) => ({ id, after: earlier[id] ?? undefined })),
  }));
  // What the plan edits goes straight to its new value. The rest returns to the one it had.
  const writes = ids.map((id) => ({
    id,
    after: (edited.has(partOf(id)) ? resource.after : resource.before)?.get(id),
  }));
  await job.modify(({ marker }) => ({ marker, writes }));
}

/** The earlier values of the edits that the server applies to running instances at once. */
function earlierValues(resource: Resource): Record<string, Json> {
  const roots = [...devicesOf(resource.before ?? new Map())].filter(([, device]) => isRootDisk(device));
  const parts = new Set(
    resource.edits
      .filter(
        ({ id, impact }) =>
          impact === "live" || impact === "interrupt" || (impact === "next-boot" && deviceOf(id) !== undefined),
      )
      .map(({ id }) => partOf(id)),
  );
  // Taking back a root disk's size would shrink it.
  for (const [name] of roots) parts.delete(`devices.${name}`);
  for (const { id, secret } of resource.edits) if (secret) parts.delete(partOf(id));
  const edits = resource.edits.filter(({ id }) => parts.has(partOf(id)));
  return Object.fromEntries(edits.map(({ id, before = null }) => [id, before as Json]));
}

/** The profile's new `awaitingRestart` entries. Their time is the latest start of any instance, by the server's clock. */
async function awaitedParts({ resource, client }: Job): Promise<Marker["awaitingRestart"]> {
  const parts = waitingParts(resource.edits);
  if (parts.length === 0) return undefined;
  const projects = new Set(resource.reaches.map(({ instance }) => instance.address.project));
  const lists = [...projects].map((project) => client.get<Body[]>(apiPath(["instances"], { project, recursion: 1 })));
  const starts = (await Promise.all(lists)).flat().map((body) => Date.parse(lastStart({ body })));
  const since = new Date(starts.reduce((latest, start) => Math.max(latest, start), 0)).toISOString();
  return Object.fromEntries(parts.map((part) => [part, since]));
}

import { isDeepStrictEqual } from "node:util";
import { LxdcdkError, type Value } from "@lxdcdk/core/manifest";
import { ConnectionError, poll, ServerError } from "../../client/index.js";
import { type Device, rootDiskOf } from "../../model/devices.js";
import {
  configField,
  configKeyOf,
  deviceField,
  deviceOf,
  type FieldId,
  type Fields,
  flatten,
  isOn,
  isServerKey,
  labelOf,
} from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { baselineOf, isMarkerKey } from "../../model/marker.js";
import { clearIntent, type Job, runSteps, type Step, type Steps } from "../../provider/job.js";
import type { DesiredResource, Resource } from "../../provider/resource.js";
import { runTrial, spareAddressOf } from "../../provider/trial.js";
import { fetchedImage, postInstance } from "./create.js";
import { canRebuildInPlace, confirmWipe, deleteInstance } from "./delete.js";
import { awaitHealthy } from "./health.js";
import { isHardwareAddress } from "./identity.js";
import { isCloudInitKey } from "./impacts.js";
import { setAside } from "./keep.js";
import { locationOf } from "./layout.js";
import { targetOf } from "./placement.js";
import { awaitIdle, mounting, start, stopOrKill } from "./power.js";
import { expandOver, isInitialField, isUp, PROTECTION, willRun } from "./state.js";
import { bootOf } from "./update.js";

/** Gives an instance a new root disk. Nothing is stopped or removed until the server has accepted the new instance. */
export function replaceInstance(resource: DesiredResource): Steps {
  const image = resource.desired.manifest.options?.image;
  // The successor gets its devices and profiles only when the old one has gone, so an empty instance tries those.
  const tryDevices: Step = (job) =>
    runTrial(job, resource, trialFieldsOf(resource), { source: { type: "none" }, profiles: [] }, targetOf(resource));
  const changesDevices = resource.edits.some(({ id }) => id === "profiles" || deviceOf(id) !== undefined);
  const newDisk: Steps =
    image !== undefined && canRebuildInPlace(resource)
      ? [(job) => rebuild(job, resource, image), !willRun(resource) && restoreIdmap]
      : [changesDevices && tryDevices, (job) => swap(job, resource)];
  return [
    resource.live?.marker?.unfinished && awaitIdle,
    confirmOld,
    ...newDisk,
    ...(willRun(resource) ? [mounting(resource, start), awaitHealthy, clearIntent] : []),
  ];
}

async function confirmOld(job: Job): Promise<Live | undefined> {
  const live = await job.confirm();
  if (live) await confirmWipe(job, live);
  return live;
}

/** Without room for a trial, the old instance is given the edits first, so that a refusal comes before the stop. */
function tryEditsInPlace(job: Job): Promise<void> {
  // An edit to cloud-init data may be the reason for the rebuild, which the next deploy must still find if this is killed.
  const writes = job.resource.edits.filter(
    ({ id, virtual, impact }) => !virtual && impact !== "restart" && !isCloudInitKey(configKeyOf(id) ?? ""),
  );
  return job.modify(({ marker }) => ({ marker, writes }));
}

/** Two rebuilds at once would leave no root disk, and the server does not keep them apart. */
const OTHER_DEPLOY = { message: "Another deploy is at work on it.", mend: "Plan again when that has ended." };
const OTHER_DEPLOY_SECONDS = 3;

/**
 * Fails if the instance keeps changing. An intent that the plan did not see may also be the last write of a killed
 * deploy.
 */
async function refuseIfStillActive(job: Job, { body }: Live): Promise<void> {
  const isUnchanged = async (): Promise<boolean> => {
    await awaitIdle(job);
    const now = (await job.read())?.body;
    return now?.status === body.status && isDeepStrictEqual(now?.config, body.config);
  };
  if (!(await poll(OTHER_DEPLOY_SECONDS, isUnchanged, (unchanged) => !unchanged))) throw new LxdcdkError(OTHER_DEPLOY);
}

async function rebuild(job: Job, resource: DesiredResource, image: string): Promise<void> {
  const source = await fetchedImage(job, image);
  const boot = bootOf(resource);
  const member = job.client.server.clustered ? locationOf(resource) : undefined;
  const trial = await runTrial(job, resource, trialFieldsOf(resource), { source, profiles: [] }, member);
  const live = await confirmOld(job);
  if (live?.marker?.unfinished && !resource.live?.marker?.unfinished) await refuseIfStillActive(job, live);
  if (trial === "over quota") await tryEditsInPlace(job);
  await job.modify(({ marker }) => {
    if (marker?.unfinished && !live?.marker?.unfinished) throw new LxdcdkError(OTHER_DEPLOY);
    return { marker: marker && { ...marker, unfinished: { ...marker.unfinished, boot } } };
  });
  if (live && isUp(live)) await stopOrKill(job);
  // The files and commands recorded on the instance go with its root disk.
  await job.modify(({ body, marker }) => ({
    marker,
    writes: Object.keys(body.config ?? {})
      .filter(isMarkerKey)
      .map((key) => ({ id: configField(key) })),
  }));
  job.progress("rebuilding");
  await job.client.write("POST", job.api.url(job.address, "rebuild"), { source });
  job.useNewAddress();
  await job.commit(() => ({ unfinished: boot && { boot } }));
}

/**
 * Incus clears a rebuilt container's id map until its next start. Meanwhile no other container can mount a new volume
 * that this one has too. A restricted project may refuse the key, which leaves things as the server made them.
 */
async function restoreIdmap(job: Job): Promise<void> {
  const id = configField("volatile.idmap.next");
  const { before, edits } = job.resource;
  if (edits.some((edit) => /^(profiles|raw\.idmap|security\.(privileged|idmap))/.test(labelOf(edit.id)))) return;
  await job
    .modify(({ marker, fields }) => ({ marker, writes: [{ id, after: fields.get(id) ?? before?.get(id) }] }))
    .catch((error: unknown) => {
      if (!(error instanceof ServerError)) throw error;
    });
}

/**
 * Makes the successor under a spare name before the old one goes, so that the MAC addresses are on the
 * server at every moment. After a crash, the next plan finds the successor by its path and renames it.
 */
async function swap(job: Job, resource: DesiredResource): Promise<void> {
  const { client } = job;
  const { marker } = resource;
  const spare = spareAddressOf(resource.address);
  const boot = bootOf(resource);
  const final = new Map([...(resource.after ?? [])].filter(([id]) => !isServerKey(id) || id in marker.declared));
  const interim = withoutAttachments(resource, final);

  const declared = { ...Object.fromEntries([...interim.keys()].map((id) => [id, ""])), ...marker.declared };
  const unfinished = { create: true, boot, movingTo: resource.address } as const;
  const body = await job.bodyOf(new Map([...interim, ...hardwareAddresses(resource)]), {
    ...marker,
    at: spare,
    declared,
    // Nothing may keep the next deploy from clearing away a successor that was left behind.
    lifecycle: undefined,
    unfinished,
  });
  await postInstance(job, { ...body, name: spare.name, profiles: [] });

  try {
    await (resource.keepsOld ? setAside(job, boot) : runSteps(job, deleteInstance()));
  } catch (error) {
    // Without a reply, the old one may be gone.
    if (!(error instanceof ConnectionError) && (await job.read())) await client.write("DELETE", job.api.url(spare));
    throw error;
  }
  await client.write("POST", job.api.url(spare), { name: resource.address.name });
  job.useNewAddress();
  const wanted = flatten(await job.bodyOf(final, marker));
  const sent = new Map([...interim, ...final]);
  const { config } = expandOver(resource, resource.after, "after");
  await job.modify(({ fields }) => {
    // An OCI image adds keys of its own, also those that the profiles were not there to give.
    const added = [...fields.keys()].filter((id) => !sent.has(id) && !isServerKey(id));
    const ids = [...sent.keys(), ...added.filter((id) => config.has(configKeyOf(id) ?? ""))];
    const brought = baselineOf(fields, new Map(ids.map((id) => [id, ""])));
    return {
      writes: ids.filter((id) => !isInitialField(id, final)).map((id) => ({ id, after: wanted.get(id) })),
      marker: {
        ...marker,
        ...(brought && { baseline: { ...marker.baseline, ...brought } }),
        unfinished: boot && { boot },
      },
    };
  });
}

/** Two instances cannot share a fixed address or a port, so the successor gets its devices and profiles last. */
function withoutAttachments(resource: Resource, final: Fields): Fields {
  const merged = expandOver(resource, resource.after, "after");
  const root = rootDiskOf(merged);
  return new Map([
    // A project with quotas wants the limits that the profiles would give.
    ...[...merged.config]
      .filter(([key]) => key.startsWith("limits."))
      .map(([key, value]) => [configField(key), value] as const),
    ...[...final].filter(([id]) => deviceOf(id) === undefined && id !== "profiles" && id !== configField(PROTECTION)),
    ...[...(root?.device ?? [])].map(([key, value]) => [deviceField(root?.name ?? "", key), value] as const),
  ]);
}

function hardwareAddresses({ live }: Resource): Fields {
  return new Map([...(live?.fields ?? [])].filter(([id]) => isHardwareAddress(id)));
}

/** The keys of a NIC that two instances cannot share, and those that the server takes only together with them. */
const EXCLUSIVE = /^(hwaddr|host_name|ipv[46]\.(address|routes).*|security\.ipv[46]_filtering)$/;

/** The planned instance with its profiles merged in, less what it cannot have while the old one exists. */
function trialFieldsOf(resource: Resource): Fields {
  const old = [...expandOver(resource, resource.before, "after").devices.values()];
  const { config, devices } = expandOver(resource, resource.after, "after");
  const fields = new Map<FieldId, Value>([["type", resource.after?.get("type") ?? "container"]]);
  for (const [key, value] of config) {
    // A trial that is left behind must neither start with the host nor resist deletion.
    if (key !== PROTECTION && key !== "boot.autostart" && !isServerKey(configField(key)))
      fields.set(configField(key), value);
  }
  for (const [name, device] of devices) {
    for (const [key, value] of triable(device, old)) fields.set(deviceField(name, key), value);
  }
  return fields;
}

/** The keys of a device that a trial can have beside the `old` devices. */
function triable(device: Device, old: readonly Device[]): Iterable<[string, Value]> {
  const isHeld = (key: string): boolean => device.has(key) && old.some((each) => each.get(key) === device.get(key));
  if (device.get("type") === "disk") {
    // Incus deletes a dependent volume with its instance, and attaches a block volume to only one.
    return isOn(device.get("dependent")) || (!device.has("path") && isHeld("source")) ? [] : device;
  }
  if (old.some((each) => isDeepStrictEqual(each, device))) return [];
  const keys = [...device.keys()].filter((key) => EXCLUSIVE.test(key));
  return keys.some(isHeld) ? [...device].filter(([key]) => !keys.includes(key)) : device;
}

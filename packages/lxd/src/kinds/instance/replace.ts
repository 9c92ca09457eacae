import { LxdcdkError } from "@lxdcdk/core/manifest";
import { ConnectionError } from "../../client/index.js";
import { type Address, keyOf } from "../../model/address.js";
import { configField, configKeyOf, deviceField, deviceOf, type Fields, flatten } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { isMarkerKey } from "../../model/marker.js";
import { baselineOf, isServersOwn } from "../baseline.js";
import { locationOf } from "../cluster/layout.js";
import { type Draft, isRunning } from "../draft.js";
import type { Job } from "../job.js";
import { planned } from "../procedures.js";
import { runTrial, spareAddressOf } from "../trial.js";
import { bootOf, postInstance, proveHealthy, removeInstance } from "./apply.js";
import { isCloudInitKey } from "./effects.js";
import { expandOver, rootDiskOf } from "./expanded.js";
import { initialEditsOf, isInitialField } from "./initial.js";
import { targetOf } from "./placement.js";
import { awaitIdle, start, stop } from "./power.js";
import { confirmWipe, PROTECTION } from "./refusals.js";
import { fetchedImage } from "./source.js";
import { isUp, willRun } from "./status.js";
import { trialFieldsOf } from "./trial.js";

/** Gives an instance a new root disk. Nothing is stopped or removed until the server has accepted the new instance. */
export async function replaceInstance(job: Job): Promise<void> {
  const { draft } = job;
  const image = draft.declared?.resource.options?.image;
  if (draft.live?.marker?.unfinished) await awaitIdle(job);
  await confirmOld(job);
  if (image !== undefined && canRebuild(draft, job.address)) await rebuild(job, image);
  else await swap(job);
  if (!willRun(draft)) return;
  await start(job);
  await proveHealthy(job);
}

/** Whether the instance that is now at `address` gets its new disk in place, without being deleted. */
export function canRebuild(draft: Draft, address: Address): boolean {
  const rootPool = (when: "before" | "after"): unknown =>
    rootDiskOf(expandOver(draft, draft[when], when))?.device.get("pool");
  return (
    draft.declared?.resource.options?.image !== undefined &&
    draft.scene.world.server.extensions.has("instances_rebuild") &&
    keyOf(address) === keyOf(draft.address) &&
    !draft.live?.body.ephemeral &&
    // A rebuild that the daemon did not finish leaves no root disk, and the server can then only delete the instance.
    !(draft.live?.marker?.unfinished && !isRunning(draft)) &&
    !draft.edits.some(({ id }) => draft.kind.isFixed(id)) &&
    initialEditsOf(draft).length === 0 &&
    rootPool("before") === rootPool("after")
  );
}

async function confirmOld(job: Job): Promise<Live | undefined> {
  const live = await job.confirm();
  if (live) await confirmWipe(job, live);
  return live;
}

function memberOf({ client, draft }: Job): string | undefined {
  return client.server.clustered ? locationOf(draft) : undefined;
}

/** Without room for a trial, the old instance is given the edits first, so that a refusal comes before the stop. */
function tryEditsInPlace(job: Job): Promise<void> {
  // An edit to cloud-init data may be the reason for the rebuild, which the next deploy must still find if this is killed.
  const changes = job.draft.edits.filter(
    ({ id, virtual, impact }) => !virtual && impact !== "restart" && !isCloudInitKey(configKeyOf(id) ?? ""),
  );
  return job.revise(job.draft, ({ marker }) => ({ marker, changes }));
}

async function rebuild(job: Job, image: string): Promise<void> {
  const source = await fetchedImage(job, image);
  const boot = bootOf(job);
  const trial = await runTrial(job, trialFieldsOf(job.draft), { source, profiles: [] }, memberOf(job));
  const live = await confirmOld(job);
  if (trial === "over quota") await tryEditsInPlace(job);
  await job.revise(job.draft, ({ marker }) => {
    // Two rebuilds at once would leave no root disk, and the server does not keep them apart.
    if (marker?.unfinished && !job.draft.live?.marker?.unfinished) {
      throw new LxdcdkError({ message: "Another deploy is at work on it.", mend: "Plan again when that has ended." });
    }
    return { marker: marker && { ...marker, unfinished: { ...marker.unfinished, boot } } };
  });
  if (live && isUp(live)) await stop(job, "kill");
  // The files and commands recorded on the instance go with its root disk.
  await job.revise(job.draft, ({ body, marker }) => ({
    marker,
    changes: Object.keys(body.config ?? {})
      .filter(isMarkerKey)
      .map((key) => ({ id: configField(key) })),
  }));
  job.progress("rebuilding");
  await job.client.write("POST", job.draft.kind.url(job.address, "rebuild"), { source });
  job.arrived();
  await job.commit(() => ({ unfinished: boot && { boot } }));
}

/**
 * Makes the successor under a spare name before the old one goes, so that the MAC addresses are on the
 * server at every moment. After a crash, the next plan finds the successor by its path and renames it.
 */
async function swap(job: Job): Promise<void> {
  const { draft, client } = job;
  const { marker } = planned(draft);
  // The successor gets its devices and profiles only when the old one has gone, so an empty instance tries those.
  if (draft.edits.some(({ id }) => id === "profiles" || deviceOf(id) !== undefined)) {
    await runTrial(job, trialFieldsOf(draft), { source: { type: "none" }, profiles: [] }, targetOf(draft));
  }
  const spare = spareAddressOf(draft.address);
  const boot = bootOf(job);
  const final = new Map([...(draft.after ?? [])].filter(([id]) => !isServersOwn(id) || id in marker.declared));
  const interim = withoutAttachments(draft, final);

  const declared = { ...Object.fromEntries([...interim.keys()].map((id) => [id, ""])), ...marker.declared };
  const unfinished = { create: true, boot, movingTo: draft.address } as const;
  const body = await job.bodyOf(new Map([...interim, ...hardwareAddresses(draft)]), {
    ...marker,
    at: spare,
    declared,
    // Nothing may keep the next deploy from clearing away a successor that was left behind.
    lifecycle: undefined,
    unfinished,
  });
  await postInstance(job, { ...body, name: spare.name, profiles: [] });

  try {
    await removeInstance(job);
  } catch (error) {
    // Without a reply, the old one may be gone.
    if (!(error instanceof ConnectionError)) await client.write("DELETE", draft.kind.url(spare));
    throw error;
  }
  await client.write("POST", draft.kind.url(spare), { name: draft.address.name });
  job.arrived();
  const wanted = flatten(await job.bodyOf(final, marker));
  const sent = new Map([...interim, ...final]);
  const { config } = expandOver(draft, draft.after, "after");
  await job.revise(draft, ({ fields }) => {
    // An OCI image adds keys of its own, also those that the profiles were not there to give.
    const added = [...fields.keys()].filter((id) => !sent.has(id) && !isServersOwn(id));
    const ids = [...sent.keys(), ...added.filter((id) => config.has(configKeyOf(id) ?? ""))];
    const brought = baselineOf(fields, new Map(ids.map((id) => [id, ""])));
    return {
      changes: ids.filter((id) => !isInitialField(id, final)).map((id) => ({ id, after: wanted.get(id) })),
      marker: {
        ...marker,
        ...(brought && { baseline: { ...marker.baseline, ...brought } }),
        unfinished: boot && { boot },
      },
    };
  });
}

/** Two instances cannot share a fixed address or a port, so the successor gets its devices and profiles last. */
function withoutAttachments(draft: Draft, final: Fields): Fields {
  const merged = expandOver(draft, draft.after, "after");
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

function hardwareAddresses({ live }: Draft): Fields {
  return new Map([...(live?.fields ?? [])].filter(([id]) => /^volatile\..+\.hwaddr$/.test(configKeyOf(id) ?? "")));
}

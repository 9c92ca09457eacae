import type { ResourceOptions } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import { type Body, configField } from "../../model/fields.js";
import { isServersOwn } from "../baseline.js";
import { withDisk } from "../disk-turns.js";
import { type Draft, isRunning, titleOf } from "../draft.js";
import type { Job } from "../job.js";
import { expandOver, rootDiskOf } from "./expanded.js";

export type CopyOf = NonNullable<ResourceOptions["copyOf"]>;

/** What describes the disk: its image, and how its files' owners are shifted. LXD 6.8 copies only what it is sent. */
const OF_THE_DISK = /^(image\..+|volatile\.(base_image|last_state\.idmap))$/;

/**
 * A copy takes the original's disk and nothing else. Most servers would add every key and device that the request
 * lacks, among them the original's addresses, ports and mounts, so each is cancelled in the request.
 */
export async function postCopy(
  job: Job,
  { name, snapshot, project }: CopyOf,
  body: Body,
  post: (request: Body) => Promise<void>,
): Promise<void> {
  const { client, draft } = job;
  const below = snapshot === undefined ? [] : ["snapshots", snapshot];
  const original = await client.get<Body>(
    apiPath(["instances", name, ...below], { project: project ?? draft.address.project }),
  );
  const config = Object.entries(original.config ?? {}).flatMap(([key, value]) => {
    if (!isServersOwn(configField(key))) return [[key, ""]];
    return OF_THE_DISK.test(key) ? [[key, value]] : [];
  });
  const devices = Object.keys(original.devices ?? {}).filter((device) => !Object.hasOwn(body.devices ?? {}, device));
  const root = rootDiskOf(expandOver(draft, draft.after, "after"));
  const standIn = async (device: string) =>
    [device, device === root?.name ? await job.resolve(Object.fromEntries(root.device)) : { type: "none" }] as const;

  const request = {
    ...body,
    source: { type: "copy", source: [name, snapshot].filter(Boolean).join("/"), project, instance_only: true },
    config: { ...Object.fromEntries(config), ...body.config },
    devices: { ...(Object.fromEntries(await Promise.all(devices.map(standIn))) as Body["devices"]), ...body.devices },
  };
  const from = { ...draft.address, project: project ?? draft.address.project, name };
  // Of two copies that freeze the original at once, one fails.
  const purpose = original.status === "Stopped" ? "copy" : (`copy ${draft.address.name}` as const);
  await (snapshot === undefined ? withDisk(client, from, purpose, () => post(request)) : post(request));
  if (devices.length === 0) return;
  const copy = { ...draft.address, name: String(body.name) };
  const made = await draft.kind.read(client, copy);
  if (made) await draft.kind.write(client, copy, { ...made.value, devices: body.devices ?? {} }, made.etag);
}

/** Where a pool has no snapshots of its own, the server holds a running original still for as long as the copy takes. */
export function noteFrozenOriginal(draft: Draft): void {
  const { scene, kind, declared } = draft;
  const copyOf = declared?.resource.options?.copyOf;
  if (!copyOf || copyOf.snapshot !== undefined) return;
  const original = scene.find({ kind: kind.name, project: copyOf.project ?? declared.project, name: copyOf.name });
  if (!original || !isRunning(original)) return;
  draft.notes.push(`The running ${titleOf(original)} may be frozen while it is copied. A snapshot's copy avoids that.`);
}

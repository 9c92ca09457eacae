import type { ResourceOptions } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import { type Body, configField } from "../../model/fields.js";
import { isServersOwn } from "../baseline.js";
import type { Job } from "../job.js";
import { expandOver, rootDiskOf } from "./expanded.js";

export type CopyOf = NonNullable<ResourceOptions["copyOf"]>;

/**
 * A copy takes the original's disk and nothing else. The server would add every key and device that the request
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
  const keys = Object.keys(original.config ?? {}).filter((key) => !isServersOwn(configField(key)));
  const devices = Object.keys(original.devices ?? {}).filter((device) => !Object.hasOwn(body.devices ?? {}, device));
  const root = rootDiskOf(expandOver(draft, draft.after, "after"));
  const standIn = async (device: string) =>
    [device, device === root?.name ? await job.resolve(Object.fromEntries(root.device)) : { type: "none" }] as const;

  await post({
    ...body,
    source: { type: "copy", source: [name, snapshot].filter(Boolean).join("/"), project, instance_only: true },
    config: { ...Object.fromEntries(keys.map((key) => [key, ""])), ...body.config },
    devices: { ...(Object.fromEntries(await Promise.all(devices.map(standIn))) as Body["devices"]), ...body.devices },
  });
  if (devices.length === 0) return;
  const copy = { ...draft.address, name: String(body.name) };
  const made = await draft.kind.read(client, copy);
  if (made) await draft.kind.write(client, copy, { ...made.value, devices: body.devices ?? {} }, made.etag);
}

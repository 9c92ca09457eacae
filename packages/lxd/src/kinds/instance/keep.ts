import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { Json } from "@lxdcdk/core/manifest";
import type { Address } from "../../model/address.js";
import { expand, expandedFieldsOf, isRootDisk } from "../../model/devices.js";
import { configField, deviceField, deviceOf, type FieldWrite, withWrites } from "../../model/fields.js";
import { historyOf } from "../../model/history.js";
import type { Live } from "../../model/live.js";
import { MARKER_KEY, type Marker } from "../../model/marker.js";
import type { Job, Steps } from "../../provider/job.js";
import { contentsOf, type Resource } from "../../provider/resource.js";
import { markerWrite, rewriteAt } from "../../provider/writes.js";
import { isPath } from "./delete.js";
import { identityIn } from "./identity.js";
import { stopOrKill } from "./power.js";
import { isUp, PROTECTION } from "./state.js";

// A rebuild or a rollback keeps the instance that it takes out of service, under another name and with its snapshots.

/** Leaves room for the suffix in a host name of 63 characters. */
const LONGEST_STEM = 50;

/** The server's file helper ends after 10 seconds without a request. */
const FILE_HELPER_IDLE_MS = 12_000;

/** LXD 5.0 leaves the file helper of a stopped instance running in a rename, which breaks the next one of that name. */
function keepsFileHelper({ client: { server }, resource }: Job): boolean {
  return server.flavor === "lxd" && server.version.startsWith("5.0.") && contentsOf(resource).some(isPath);
}

/** Stops the job's instance, and keeps it. Its rename is the moment from which it counts as kept. */
export async function setAside(job: Job, boot: "first" | "again" | undefined): Promise<void> {
  const live = await job.confirm();
  if (!live?.marker) return;
  const { address } = live;
  const at = { ...address, name: `${address.name.slice(0, LONGEST_STEM)}-kept-${randomBytes(3).toString("hex")}` };
  const after = historyOf(job.resource.graph.state, live.marker.stack, live.marker.home).entries.at(-1)?.time;
  await job.modify(({ marker, fields }) => ({
    marker: marker && {
      ...marker,
      at: address,
      kept: {
        as: at.name,
        from: address.name,
        after,
        inRollback: job.resource.restoration && true,
        fields: { ...identityIn(fields), ...marker.unfinished?.identity },
      },
      unfinished: { ...marker.unfinished, boot, movingTo: at },
    },
  }));
  if (isUp(live)) await stopOrKill(job);
  else if (keepsFileHelper(job)) await setTimeout(FILE_HELPER_IDLE_MS);
  job.progress(`keeping the old one as ${at.name}`);
  await job.client.write("POST", job.api.url(address), { name: at.name });
  await strip(job, at, job.resource.marker?.path);
}

/** Finishes what a killed run left of `setAside`, and follows a change of the construct path. */
export function updateKept({ address, marker }: Resource): Steps {
  return [(job) => strip(job, address, marker?.path)];
}

/** Even a stopped instance claims its MAC and fixed addresses, and keeps what it uses from being deleted. */
function strip(job: Job, at: Address, path: string | undefined): Promise<void> {
  return rewriteAt(job, at, (live) => {
    const { marker, fields } = live;
    if (!marker?.kept) return [];
    const idle = [{ id: configField("boot.autostart"), after: "false" }, { id: configField(PROTECTION) }];
    const writes = marker.unfinished ? [...toRootDisk(live), ...idle] : [];
    const former = Object.fromEntries(writes.map(({ id }) => [id, (fields.get(id) ?? null) as Json]));
    const { v, app, stack, home, declared, baseline, image, disposable, lifecycle } = marker;
    const stripped: Marker = {
      ...{ v, app, stack, home, declared, baseline, image, disposable, at },
      path: path ?? marker.path,
      lifecycle: lifecycle?.removalPolicy && { removalPolicy: lifecycle.removalPolicy },
      kept: { ...marker.kept, fields: { ...former, ...marker.kept.fields } },
    };
    return [...writes, markerWrite(MARKER_KEY, stripped)];
  });
}

/**
 * The writes that leave an instance with no profile, and no device but its root disk. A TPM stays too, since its
 * removal deletes its keys. The project may demand limits and security settings that the profiles gave.
 */
export function toRootDisk({ fields, body }: Live): FieldWrite[] {
  const { config, devices } = expand([expandedFieldsOf(body)]);
  const staying = [...devices].filter(([, device]) => isRootDisk(device) || device.get("type") === "tpm");
  const writes: FieldWrite[] = [
    { id: "profiles" },
    ...[...fields.keys()].flatMap((id) => (deviceOf(id) === undefined ? [] : { id })),
    ...staying.flatMap(([name, device]) =>
      [...device]
        .map(([key, after]) => ({ id: deviceField(name, key), after }))
        // No server lets an `initial.*` key be added to a disk.
        .filter(({ id }) => fields.has(id) || !id.includes(" initial.")),
    ),
    ...[...config].flatMap(([key, after]) =>
      /^(limits\.|security\.(privileged|idmap\.|secureboot|csm))/.test(key) ? { id: configField(key), after } : [],
    ),
  ];
  const result = withWrites(fields, writes);
  return [...new Set(writes.map(({ id }) => id))].map((id) => ({ id, after: result.get(id) }));
}

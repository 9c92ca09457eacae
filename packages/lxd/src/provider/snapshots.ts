import { unlessMissing } from "../client/index.js";
import { type Address, DEFAULT_PROJECT } from "../model/address.js";
import type { Body } from "../model/body.js";
import { configField, isOn, textAt } from "../model/fields.js";
import type { Query } from "../model/live.js";
import { type Job, withDisk } from "./job.js";
import { apiOf, type Kind } from "./kind.js";
import { type Proposals, refuse } from "./proposal.js";
import { changedSincePlan } from "./recheck.js";
import { contentsOf, type Resource, titleOf } from "./resource.js";

// Listing and restoring the snapshots of an instance or a volume.

export interface Snapshot extends Body {
  readonly name: string;
}

/** The snapshots of a resource, oldest first. */
export function snapshotsOf(kind: Kind, address: Address): Query<Snapshot[]> {
  const url = apiOf(kind).url(address, "snapshots");
  const path = `${url}${url.includes("?") ? "&" : "?"}recursion=1`;
  return {
    id: path,
    async run(client) {
      // A volume's are named "volume/snapshot". LXD 5.0 gives those no time, and lists them in order.
      const found = (await client.find<Snapshot[] | null>(path)) ?? [];
      return found
        .map((snapshot) => ({ ...snapshot, name: snapshot.name.replace(/^.*\//, "") }))
        .sort((one, other) => Date.parse(String(one.created_at)) - Date.parse(String(other.created_at)) || 0);
    },
  };
}

/** Refuses what the resource's project does not allow. */
export function* requireAllowed(resource: Resource, what: "snapshots" | "backups"): Proposals {
  const { project: name = DEFAULT_PROJECT } = resource.live?.address ?? resource.address;
  const project = resource.graph.find({ kind: "project", name });
  const settings = project?.after ?? project?.before;
  const key = `restricted.${what}`;
  if (!isOn(settings?.get(configField("restricted"))) || settings?.get(configField(key)) === "allow") return;
  yield refuse({
    message: `Project "${name}" is restricted, and blocks ${what} of the ${titleOf(resource)}.`,
    mend: `Have ${key} set to "allow" there.`,
  });
}

/** The drivers that restore only the newest snapshot. */
const LINEAR_DRIVERS = ["zfs", "lvmcluster", "truenas"];

function restoresOnlyNewest({ graph }: Resource, pool = ""): boolean {
  return LINEAR_DRIVERS.includes(textAt(graph.find({ kind: "storage-pool", name: pool })?.before, "driver") ?? "");
}

export function* reviewRestore(resource: Resource, pool: string | undefined): Proposals {
  const snapshot = resource.restoration?.snapshot;
  if (!snapshot) return;
  yield {
    impact: "data-loss",
    note: `It goes back to the snapshot "${snapshot.name}". What was written since is lost.`,
  };
  const lost = restoresOnlyNewest(resource, pool) ? snapshot.newer : [];
  if (lost.length === 0) return;
  const names = lost.map((name) => `"${name}"`).join(", ");
  yield { note: `Pool "${pool}" can restore only the newest snapshot, so these newer ones are deleted: ${names}.` };
  for (const each of contentsOf(resource).filter(({ kind, address }) => kind.api && lost.includes(address.name))) {
    if (!each.live?.marker?.lifecycle?.protect) continue;
    yield refuse({
      message: `The ${titleOf(each)} is protected, and the restore would delete it.`,
      mend: "Lift that first.",
    });
  }
}

/** Restores the planned snapshot of a resource that nothing running uses. */
export async function restoreSnapshot(job: Job, pool: string | undefined): Promise<void> {
  const { client, remotes, api, address, resource } = job;
  const snapshot = resource.restoration?.snapshot;
  if (!snapshot) return;
  const names = (await snapshotsOf(resource.kind, address).run(client, remotes)).map(({ name }) => name);
  if (!names.includes(snapshot.name)) throw changedSincePlan(resource, `has lost the snapshot "${snapshot.name}"`);
  // With zfs.remove_snapshots, the server would delete a newer one by itself.
  const inTheWay = restoresOnlyNewest(resource, pool) ? names.slice(names.indexOf(snapshot.name) + 1) : [];
  if (inTheWay.some((name) => !snapshot.newer.includes(name)))
    throw changedSincePlan(resource, "has got a newer snapshot");

  job.progress(`restoring the snapshot ${snapshot.name}`);
  await withDisk(client, address, `snapshot ${snapshot.name}`, async () => {
    for (const name of inTheWay.toReversed())
      await unlessMissing(client.write("DELETE", api.url(address, "snapshots", name)));
    await client.write("PUT", api.url(address), { restore: snapshot.name });
  });
}

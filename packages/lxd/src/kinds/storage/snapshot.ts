import { apiPath } from "../../client/index.js";
import type { Body } from "../../model/fields.js";
import { defineKind, type KindDefinition } from "../define.js";
import { holderOf, withDisk } from "../disk-turns.js";
import type { Job } from "../job.js";
import type { Found, Kind, Listing } from "../kind.js";
import { listEverywhere } from "../listing.js";
import { createWithBaseline, deleteConfirmed, updateInPlace } from "../procedures.js";
import { recordedAddresses } from "../recorded.js";
import { volume } from "../volume.js";

/** An expiry date that stands for none, and so overrides `snapshots.expiry`. */
const NEVER = "0001-01-01T00:00:00Z";

function defineSnapshotKind(definition: Omit<KindDefinition, "scope"> & { readonly parentKind: string }): Kind {
  const kind: Kind = defineKind({
    scope: "project",
    // The parent's config would not do: it is copied with the parent, and rolled back by a restore.
    markerHost: "ledger",
    holdsData: true,
    movable: ["name"],
    impacts: [["none", ["*"]]],
    // Scheduled ones, and those taken by hand, go with their parent.
    isIncidental: ({ marker }) => marker === undefined,
    list: (listing) => listWhereOwned(kind, definition.parentKind, listing),
    lookUp: async (client, address) => (await kind.read(client, address))?.value,
    async read(client, address) {
      const found = await client.read<Body>(kind.url(address));
      return found && { ...found, value: bodyOf(found.value) };
    },
    review(draft) {
      // Its marker is kept under the name of its parent.
      if (draft.declared && draft.before && draft.live?.address.parent !== draft.address.parent) draft.hasWork = true;
    },
    async post({ client, draft: { address } }, { stateful, description }) {
      const path = apiPath(kind.collection(address), { project: address.project, target: address.member });
      await client.write("POST", path, { name: address.name, stateful, expires_at: NEVER });
      // Most servers give a new snapshot its volume's description, whatever the request says.
      if (description) await kind.write(client, address, { description, expires_at: NEVER }, undefined);
    },
    create: alone(createWithBaseline),
    update: alone(updateInPlace),
    remove: alone(deleteConfirmed),
    ...definition,
  });
  return kind;
}

function alone(step: (job: Job) => Promise<void>): (job: Job) => Promise<void> {
  return (job) => withDisk(job.client, holderOf(job), `snapshot ${job.address.name}`, () => step(job));
}

/** Each parent costs a request, so only those are asked of which some stack owns a snapshot. */
async function listWhereOwned(kind: Kind, parentKind: string, listing: Listing): Promise<Found[]> {
  const known = await recordedAddresses(listing, kind.name);
  const names = new Set(known.map(({ parent }) => parent));
  const parents = (await listing.of(parentKind)).filter(({ address }) => names.has(address.name));
  const found = await listEverywhere(kind, { ...listing, of: async () => parents });
  // A volume's are listed as "volume/snapshot".
  return found.map(({ address, body }) => ({
    address: { ...address, name: address.name.replace(/^.*\//, "") },
    body: bodyOf(body),
  }));
}

/** The config and the devices are the parent's as they were, and cannot be changed. */
function bodyOf({ description, expires_at, created_at }: Body): Body {
  // Not as `created_at`, which is part of a saved plan's digest and never was for a snapshot.
  return { description, expires_at, taken_at: created_at };
}

export const instanceSnapshot: Kind = defineSnapshotKind({
  name: "instance-snapshot",
  noun: "snapshot",
  parentKind: "instance",
  collection: ({ parent = "" }) => ["instances", parent, "snapshots"],
});

export const volumeSnapshot: Kind = defineSnapshotKind({
  name: "volume-snapshot",
  noun: "snapshot",
  feature: volume.feature,
  inPool: true,
  parentKind: volume.name,
  collection: ({ pool, parent = "" }) => [...volume.collection({ kind: volume.name, pool }), parent, "snapshots"],
});

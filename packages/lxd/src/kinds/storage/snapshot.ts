import { CATALOG } from "@lxdcdk/core/catalog";
import { keyOf } from "../../model/address.js";
import type { Body } from "../../model/body.js";
import { runSteps, type Steps, useNewAddress, withParentDisk } from "../../provider/job.js";
import type { Found, Kind, Listing } from "../../provider/kind.js";
import { listEverywhere } from "../../provider/listing.js";
import { recordedAddresses } from "../../provider/markers.js";
import type { Proposals } from "../../provider/proposal.js";
import type { Resource } from "../../provider/resource.js";
import {
  createSteps,
  deleteSteps,
  postToCollection,
  type RestKind,
  restKind,
  updateSteps,
} from "../../provider/rest.js";

/** An expiry date that stands for none, and so overrides `snapshots.expiry`. */
const NEVER = "0001-01-01T00:00:00Z";

export const instanceSnapshot = snapshotKind(CATALOG["instance-snapshot"]);
export const volumeSnapshot = snapshotKind(CATALOG["volume-snapshot"]);

function snapshotKind(facts: Kind["facts"]): RestKind {
  const underDiskLock = ({ address }: Resource, steps: Steps): Steps =>
    withParentDisk(`snapshot ${address.name}`, steps);
  const kind: RestKind = restKind(facts, {
    impacts: [["none", ["*"]]],
    // Scheduled snapshots, and those taken by hand, are deleted with their parent.
    serverMade: { isImplicit: ({ marker }) => marker === undefined },
    api: {
      list: (listing) => listWhereOwned(kind, listing),
      lookUp: async (client, address) => (await kind.api.read(client, address))?.value,
      async read(client, address) {
        const found = await client.read<Body>(kind.api.url(address));
        return found && { ...found, value: bodyOf(found.value) };
      },
      async post(job, { stateful, description }) {
        await postToCollection(job, { stateful, expires_at: NEVER });
        // Most servers give a new snapshot its volume's description, whatever the request says.
        if (description) await job.api.write(job.client, job.address, { description, expires_at: NEVER }, undefined);
      },
    },
    review: { desired: [followRenamedParent] },
    create: (resource) => underDiskLock(resource, unlessRestored(resource, createSteps(resource))),
    update: (resource) => underDiskLock(resource, updateSteps(resource)),
    delete: (resource) => underDiskLock(resource, deleteSteps()),
  });
  return kind;
}

/** A snapshot that has come back with its parent only needs its marker. */
function unlessRestored(resource: Resource, steps: Steps): Steps {
  if (!resource.graph.parentOf(resource)?.restoration) return steps;
  return [
    useNewAddress,
    async (job) => ((await job.read()) ? job.writeHostedMarker(resource.marker) : runSteps(job, steps)),
  ];
}

/** The key of a snapshot's marker depends on the address of its parent. */
function* followRenamedParent({ before, live, address }: Resource): Proposals {
  if (before && live && keyOf({ ...live.address, name: address.name }) !== keyOf(address)) yield { hasWork: true };
}

/** Each parent costs a request, so this lists only the parents of snapshots that some stack owns. */
async function listWhereOwned(kind: Kind, listing: Listing): Promise<Found[]> {
  const known = await recordedAddresses(listing, kind.name);
  const names = new Set(known.map(({ parent }) => parent));
  const parents = (await listing.of(kind.facts.parentKind ?? "")).filter(({ address }) => names.has(address.name));
  const found = await listEverywhere(kind, { ...listing, of: async () => parents });
  // A volume's snapshots are listed as "volume/snapshot".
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

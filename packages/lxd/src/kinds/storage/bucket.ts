import { ServerError } from "../../client/index.js";
import { defineKind } from "../define.js";
import { isNew } from "../draft.js";
import type { Found, Kind, Listing } from "../kind.js";
import { listEverywhere, withMembers } from "../listing.js";
import { volume } from "../volume.js";

/** The drivers that hold buckets on some server. Newer versions of LXD keep only the first. */
const DRIVERS = ["cephobject", "dir", "btrfs", "lvm", "zfs"];

export const bucket: Kind = defineKind({
  name: "storage-bucket",
  noun: "bucket",
  scope: "project",
  feature: "features.storage.buckets",
  inPool: true,
  extensions: ["storage_buckets"],
  allProjectsExtension: "storage_buckets_all_projects",
  collection: ({ pool = "" }) => ["storage-pools", pool, "buckets"],
  holdsData: true,
  fixed: ["block.filesystem"],
  chosen: ["block.mount_options"],
  inherited: volume.inherited,

  async list(listing) {
    const pools = (await listing.of("storage-pool")).filter(({ body }) => DRIVERS.includes(String(body.driver)));
    const found = (await Promise.all(pools.map((pool) => bucketsOn(pool, listing)))).flat();
    return withMembers(listing.client, found);
  },

  review(draft) {
    const { scene, address } = draft;
    const driver = scene.find({ kind: "storage-pool", name: address.pool ?? "" })?.after?.get("driver");
    if (!isNew(draft) || typeof driver !== "string" || DRIVERS.includes(driver)) return;
    scene.refuse(draft, { field: "pool", message: `A pool with the driver "${driver}" cannot hold buckets.` });
  },

  attribute({ attribute, key = "" }, { body }) {
    const value = attribute === "url" ? body.s3_url : body.config?.[key];
    if (typeof value === "string" && value !== "") return { value };
    return { missing: attribute === "url" ? "has no URL without core.storage_buckets_address" : `has no ${key}` };
  },
});

/** A pool that cannot hold buckets refuses to list them. */
async function bucketsOn(pool: Found, listing: Listing): Promise<Found[]> {
  const of: Listing["of"] = async (kind) => (kind === "storage-pool" ? [pool] : listing.of(kind));
  try {
    return await listEverywhere(bucket, { ...listing, of });
  } catch (error) {
    if (error instanceof ServerError && /does not support buckets/.test(error.reason)) return [];
    throw error;
  }
}

export const bucketKey: Kind = defineKind({
  name: "storage-bucket-key",
  noun: "bucket key",
  scope: "project",
  feature: bucket.feature,
  inPool: true,
  parentKind: bucket.name,
  markerHost: "parent",
  extensions: bucket.extensions,
  collection: ({ pool = "", parent = "" }) => ["storage-pools", pool, "buckets", parent, "keys"],
  fields: ["role", "access-key", "secret-key"],
  chosen: ["access-key", "secret-key"],
  // The server makes it with the bucket.
  isIncidental: ({ address }) => address.name === "admin",
});

import { randomBytes } from "node:crypto";
import { CATALOG } from "@lxdcdk/core/catalog";
import { unlessCode } from "../../client/index.js";
import type { Body } from "../../model/body.js";
import { textAt } from "../../model/fields.js";
import { MADE_FROM_FILE, refuseRemake, uploadArchive } from "../../provider/archives.js";
import type { Job } from "../../provider/job.js";
import { type Steps, useNewAddress } from "../../provider/job.js";
import type { Found, Listing } from "../../provider/kind.js";
import { listEverywhere, withMembers } from "../../provider/listing.js";
import { type Proposals, refuse, requireAsset, requireExtension } from "../../provider/proposal.js";
import type { DesiredResource } from "../../provider/resource.js";
import { isNew, type Resource } from "../../provider/resource.js";
import { createSteps, FIELD_ATTRIBUTES, postToCollection, type RestKind, restKind } from "../../provider/rest.js";
import { settle } from "../../provider/settle.js";
import { discardTrial, replaceAfterTrial } from "../../provider/trial.js";
import { poolDefaultsOf } from "./volume.js";

/** The drivers that hold buckets on some server. Newer versions of LXD keep only the first. */
const DRIVERS = ["cephobject", "dir", "btrfs", "lvm", "zfs"];

export const bucket: RestKind = restKind(CATALOG["storage-bucket"], {
  fixed: ["block.filesystem"],
  chosen: ["block.mount_options"],
  schema: { inherited: poolDefaultsOf, normalize: discardTrial },
  api: { list: listBuckets },
  review: {
    desired: [refuseOtherDriver, refuseRemake, reviewBackupFile],
    claims: ({ address }) => [`bucket ${address.name}`],
  },
  create: (resource) => importBucket(resource) ?? createSteps(resource),
  replace: (resource) => replaceAfterTrial(resource),
  attributes: {
    ...FIELD_ATTRIBUTES,
    locators: ({ live }) => (typeof live?.body.s3_url === "string" && live.body.s3_url ? [live.body.s3_url] : []),
    read({ attribute, key = "" }, { body }) {
      const value = attribute === "url" ? body.s3_url : body.config?.[key];
      if (typeof value === "string" && value !== "") return { value };
      return { missing: attribute === "url" ? "has no URL without core.storage_buckets_address" : `has no ${key}` };
    },
  },
});

/** Each pool is asked by itself, since one that cannot hold buckets refuses to list them. */
async function listBuckets(listing: Listing): Promise<Found[]> {
  const pools = (await listing.of("storage-pool")).filter(({ body }) => DRIVERS.includes(body.driver ?? ""));
  const lists = pools.map(async (pool) => {
    const of: Listing["of"] = async (kind) => (kind === "storage-pool" ? [pool] : listing.of(kind));
    return (await unlessCode(listEverywhere(bucket, { ...listing, of }), "no-buckets")) ?? [];
  });
  return withMembers(listing.client, (await Promise.all(lists)).flat());
}

function* refuseOtherDriver(resource: Resource): Proposals {
  const driver = resource.graph.find({ kind: "storage-pool", name: resource.address.pool ?? "" })?.after?.get("driver");
  if (!isNew(resource) || typeof driver !== "string" || DRIVERS.includes(driver)) return;
  yield refuse({ field: "pool", message: `A pool with the driver "${driver}" cannot hold buckets.` });
}

function* reviewBackupFile(resource: DesiredResource): Proposals {
  const sha256 = resource.desired.manifest.options?.fromBackup;
  if (sha256 === undefined || resource.action !== "create") return;
  yield* requireExtension(resource, "storage_bucket_backup", "fromBackup", "A bucket from a backup");
  yield* [{ note: MADE_FROM_FILE }, ...requireAsset(resource, sha256)];
}

/** A bucket cannot be renamed, so it is imported under its own name. A kill before it is marked leaves it foreign. */
function importBucket(resource: DesiredResource): Steps | undefined {
  const { desired, graph, address } = resource;
  const sha256 = desired.manifest.options?.fromBackup;
  if (sha256 === undefined) return undefined;
  return [
    useNewAddress,
    (job) => uploadArchive(job, graph.state.asset(sha256), address, { target: desired.manifest.target }),
    (job) => settle(job, resource, address, {}),
  ];
}

export const bucketKey = restKind(CATALOG["storage-bucket-key"], {
  chosen: ["access-key", "secret-key"],
  api: { post: postKey },
  review: { claims: (key, when) => [textAt(key[when], "access-key") ?? []].flat().map((it) => `access key ${it}`) },
  // The server makes the key "admin" with the bucket.
  serverMade: { isImplicit: ({ address }) => address.name === "admin" },
});

/** One in 32 of the secret keys that Incus 7.0 picks starts with "+" or "/", and it then refuses every update of the key. */
function postKey(job: Job, body: Body): Promise<void> {
  const isLeftToIncus = job.client.server.flavor === "incus" && !body["secret-key"];
  return postToCollection(job, isLeftToIncus ? { ...body, "secret-key": randomBytes(20).toString("hex") } : body);
}

import type { KindFacts } from "../facts.js";
import { VOLUME_KEYS } from "../known-keys.js";
import { BUCKET_NAME, IMAGE_ALIAS, SINGLE_WORD, SNAPSHOT_NAME } from "../names.js";
import { IN_VOLUMES } from "./base.js";

const BUCKETS = {
  scope: "project",
  feature: "features.storage.buckets",
  inPool: true,
  extensions: ["storage_buckets"],
} as const;
// A parent's config cannot hold a snapshot's marker: it is copied with the parent, and rolled back by a restore.
const SNAPSHOT = {
  noun: "snapshot",
  collection: "snapshots",
  markerHost: "ledger",
  holdsData: true,
  movable: ["name"],
  names: SNAPSHOT_NAME,
  otherFields: ["expires_at"],
  requestFields: ["stateful", "disk_volumes_mode"],
} as const;

export const STORAGE_KINDS = [
  {
    name: "image",
    otherFields: ["expires_at", "filename", "profiles", "properties"],
    requestFields: ["compression_algorithm", "format", "source"],
    noun: "image",
    construct: "Image",
    scope: "project",
    feature: "features.images",
    collection: "images",
    nameField: "fingerprint",
    fields: ["aliases", "alias_descriptions", "public", "auto_update"],
    movable: ["name"],
    markerHost: "ledger",
    names: IMAGE_ALIAS,
    properties: {
      aliases: { field: "aliases", type: "fixedText", list: true, unordered: true },
      public: { field: "public", type: "flag" },
      autoUpdate: { field: "auto_update", type: "flag" },
    },
  },
  {
    ...SNAPSHOT,
    name: "instance-snapshot",
    construct: "InstanceSnapshot",
    scope: "project",
    parentKind: "instance",
    parentProperty: "instance",
  },
  {
    ...SNAPSHOT,
    ...IN_VOLUMES,
    name: "volume-snapshot",
    construct: "VolumeSnapshot",
    parentKind: "volume",
    parentProperty: "volume",
  },
  {
    ...BUCKETS,
    name: "storage-bucket",
    noun: "bucket",
    construct: "StorageBucket",
    collection: "buckets",
    allProjectsExtension: "storage_buckets_all_projects",
    holdsData: true,
    perMember: true,
    names: BUCKET_NAME,
    keys: [VOLUME_KEYS],
    keyFamily: "volume",
    properties: { size: { key: "size", type: "size" } },
  },
  {
    ...BUCKETS,
    name: "storage-bucket-key",
    noun: "bucket key",
    construct: "StorageBucketKey",
    parentKind: "storage-bucket",
    collection: "keys",
    fields: ["role", "access-key", "secret-key"],
    markerHost: "parent",
    parentProperty: "bucket",
    names: SINGLE_WORD,
    properties: {
      role: { field: "role", oneOf: ["read-only", "admin"], default: "read-only" },
      accessKey: { field: "access-key" },
      secretKey: { field: "secret-key" },
    },
  },
] as const satisfies readonly KindFacts[];

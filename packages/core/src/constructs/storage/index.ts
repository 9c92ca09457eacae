export { type IStorageBucket, StorageBucket, type StorageBucketProps } from "./bucket.js";
export { StorageBucketKey, type StorageBucketKeyProps } from "./bucket-key.js";
export { Image, type ImageProps } from "./image.js";
export type { IInstanceSnapshot } from "./instance-snapshot.js";
export { InstanceSnapshot, type InstanceSnapshotProps } from "./instance-snapshot.js";
export { VolumeSnapshot, type VolumeSnapshotProps } from "./volume-snapshot.js";

import type { Kind } from "../kind.js";
import { bucket, bucketKey } from "./bucket.js";
import { image } from "./image/index.js";
import { instanceSnapshot, volumeSnapshot } from "./snapshot.js";

export const STORAGE_KINDS: readonly Kind[] = [image, instanceSnapshot, volumeSnapshot, bucket, bucketKey];

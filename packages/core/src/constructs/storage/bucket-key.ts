import type { Construct } from "constructs";
import * as z from "zod/mini";
import { holdsSecret } from "../../manifest/index.js";
import { SINGLE_WORD } from "../../validation/names.js";
import { text } from "../../validation/props.js";
import type { Draft } from "../draft.js";
import { inProjectOf } from "../networking/parent.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";
import type { IStorageBucket } from "./bucket.js";
import { placeIn, pooled } from "./in-pool.js";

export interface StorageBucketKeyProps extends Omit<ResourceProps, "config">, ProjectScopedProps {
  /** The bucket that it opens. */
  readonly bucket: IStorageBucket;
  /**
   * What it may do.
   * @default "read-only"
   */
  readonly role?: "read-only" | "admin";
  /**
   * The S3 access key.
   * @default chosen by the server
   */
  readonly accessKey?: string;
  /**
   * The S3 secret key, from `Secret.fromEnv` or `Secret.fromFile`.
   * @default chosen by the server
   */
  readonly secretKey?: string;
}

const KIND = defineKind({
  kind: "storage-bucket-key",
  scope: "project",
  without: ["config"],
  names: SINGLE_WORD,
  required: { bucket: pooled("storage-bucket", "StorageBucket.fromName") },
  props: { role: z.enum(["read-only", "admin"]), accessKey: text, secretKey: text },
});

/** Credentials for a bucket. */
export class StorageBucketKey extends Resource<StorageBucketKeyProps> {
  declare readonly kind: "storage-bucket-key";

  constructor(scope: Construct, id: string, props: StorageBucketKeyProps) {
    super(scope, id, inProjectOf(props?.bucket, props), KIND);
  }

  /** The S3 access key, known at deploy time. */
  get accessKey(): string {
    return this.attribute("access-key");
  }

  protected render(draft: Draft, { bucket, role = "read-only", accessKey, secretKey }: StorageBucketKeyProps): void {
    placeIn(draft, bucket, "bucket");
    if (draft.name === "admin") {
      draft.error("name", 'The server makes a key "admin" with every bucket.', "Choose another name.");
    }
    draft.spec.role = role;
    if (accessKey !== undefined) draft.spec["access-key"] = draft.text(accessKey, "accessKey");
    if (secretKey === undefined) return;
    const secret = draft.text(secretKey, "secretKey");
    if (holdsSecret(secret)) draft.spec["secret-key"] = secret;
    else draft.error("secretKey", "This would be written into the manifest.", "Use Secret.fromEnv or Secret.fromFile.");
  }
}

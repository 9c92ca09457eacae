import type { Construct } from "constructs";
import * as z from "zod/mini";
import { SINGLE_WORD } from "../../catalog/names.js";
import { holdsSecret } from "../../manifest/index.js";
import type { ResourceBuilder } from "../builder.js";
import { inProjectOf } from "../networking/parent.js";
import { text } from "../props.js";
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

  protected render(
    builder: ResourceBuilder,
    { bucket, role = "read-only", accessKey, secretKey }: StorageBucketKeyProps,
  ): void {
    placeIn(builder, bucket, "bucket");
    if (builder.name === "admin") {
      builder.error("name", 'The server makes a key "admin" with every bucket.', "Choose another name.");
    }
    builder.spec.role = role;
    if (accessKey !== undefined) builder.spec["access-key"] = builder.text(accessKey, "accessKey");
    if (secretKey === undefined) return;
    const secret = builder.text(secretKey, "secretKey");
    if (holdsSecret(secret)) builder.spec["secret-key"] = secret;
    else
      builder.error("secretKey", "This would be written into the manifest.", "Use Secret.fromEnv or Secret.fromFile.");
  }
}

import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import { holdsSecret } from "../../manifest/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";
import type { IStorageBucket } from "./bucket.js";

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

const KIND = defineKind(CATALOG["storage-bucket-key"], { without: ["config"] });

/**
 * Credentials for a bucket.
 * @example
 * const bucket = new StorageBucket(stack, "assets", { pool: "default" });
 * new StorageBucketKey(stack, "uploader", { bucket, role: "admin" });
 */
export class StorageBucketKey extends Resource<StorageBucketKeyProps> {
  static override readonly is = kindTest<StorageBucketKey>(KIND);

  declare readonly kind: "storage-bucket-key";

  constructor(scope: Construct, id: string, props: StorageBucketKeyProps) {
    super(scope, id, props, KIND);
  }

  /** The S3 access key, known at deploy time. */
  get accessKey(): string {
    return this.attribute("access-key");
  }

  protected override render(builder: ResourceBuilder, props: StorageBucketKeyProps): void {
    if (builder.name === "admin") {
      builder.error("name", 'The server makes a key "admin" with every bucket.', "Choose another name.");
    }
    super.render(builder, props);
    if (props.secretKey !== undefined && !holdsSecret(builder.text(props.secretKey, "secretKey"))) {
      builder.error("secretKey", "This would be written into the manifest.", "Use Secret.fromEnv or Secret.fromFile.");
    }
  }
}

import type { Construct } from "constructs";
import { CATALOG, type VOLUME_KEYS } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { renderOrigin } from "../copy-of.js";
import { defineKind } from "../definition.js";
import type { ConfigOf } from "../key-table.js";
import { localPath } from "../local-files.js";
import type { Named, Ref } from "../reference.js";
import { nameOf } from "../reference.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

/** A bucket, whether or not the app declares it. */
export interface IStorageBucket extends Named<"storage-bucket"> {
  /** The name of its pool. */
  readonly pool: string;
}

export interface StorageBucketProps extends ResourceProps<ConfigOf<typeof VOLUME_KEYS, "volume">>, ProjectScopedProps {
  /** The pool that holds it. */
  readonly pool: Ref<"storage-pool">;
  /**
   * Its quota, such as `"5GiB"`.
   * @default the pool's default
   */
  readonly size?: string | number;
  /**
   * The cluster member that holds it, on a local pool.
   * @default the member that answers
   */
  readonly target?: string;
  /**
   * A file on this machine that `incus storage bucket export` wrote. It is used only at creation.
   * @default none
   */
  readonly fromBackup?: string | URL;
}

const KIND = defineKind(CATALOG["storage-bucket"], { removalPolicy: "retain", props: { fromBackup: localPath } });

/**
 * An S3 bucket. It stays on the server when it leaves the code, unless `removalPolicy` is `"delete"`.
 * @example
 * new StorageBucket(stack, "assets", { pool: "default", size: "5GiB" });
 */
export class StorageBucket extends Resource<StorageBucketProps> implements IStorageBucket {
  static override readonly is = kindTest<StorageBucket>(KIND);

  /** A bucket that the app does not declare. */
  static fromName(pool: Ref<"storage-pool">, name: string): IStorageBucket;
  /** The same, with a scope first, as every other `fromName` has. */
  static fromName(scope: Construct, pool: Ref<"storage-pool">, name: string): IStorageBucket;
  static fromName(...args: [...scope: Construct[], pool: Ref<"storage-pool">, name: string]): IStorageBucket {
    const [pool, name] = args.slice(-2) as [Ref<"storage-pool">, string];
    return { kind: "storage-bucket", name, pool: nameOf(pool) };
  }

  declare readonly kind: "storage-bucket";
  /** The name of its pool. */
  readonly pool: string;

  constructor(scope: Construct, id: string, props: StorageBucketProps) {
    super(scope, id, props, KIND);
    this.pool = nameOf(props?.pool);
  }

  /** Where S3 clients reach it, known at deploy time. */
  get url(): string {
    return this.attribute("url");
  }

  protected override render(builder: ResourceBuilder, props: StorageBucketProps): void {
    super.render(builder, props);
    renderOrigin(builder, { fromBackup: props.fromBackup });
  }
}

import type { Construct } from "constructs";
import { CATALOG, type VOLUME_KEYS } from "../../catalog/index.js";
import type { ConfigOf } from "../key-table.js";
import type { Named, Ref } from "../reference.js";
import { nameOf } from "../reference.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { defineKind, kindTest, Resource } from "../resource.js";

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
}

const KIND = defineKind(CATALOG["storage-bucket"], { removalPolicy: "retain" });

/** An S3 bucket. It stays on the server when it leaves the code, unless `removalPolicy` is `"delete"`. */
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
}

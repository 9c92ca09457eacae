import type { Construct } from "constructs";
import { VOLUME_KEYS } from "../../catalog/known-keys.js";
import type { ResourceBuilder } from "../builder.js";
import { type ConfigOf, keyTable } from "../key-table.js";
import { fixedText, reference, scalar } from "../props.js";
import { type Named, nameOf, type Ref } from "../reference.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";

/** A bucket, whether or not the app declares it. */
export interface IStorageBucket extends Named<"storage-bucket"> {
  /** The name of its pool. */
  readonly pool: string;
}

export interface StorageBucketProps extends ResourceProps<ConfigOf<typeof VOLUME_KEYS>>, ProjectScopedProps {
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

const KIND = defineKind({
  kind: "storage-bucket",
  scope: "member",
  required: { pool: reference("storage-pool") },
  props: { size: scalar, target: fixedText },
  names: {
    pattern: /^[a-z\d][a-z\d.-]{2,62}$/,
    must: 'be 3 to 63 lower-case letters, digits, "." and "-", and start with a letter or a digit',
  },
  keys: keyTable(VOLUME_KEYS),
  removalPolicy: "retain",
});

/** An S3 bucket. It stays on the server when it leaves the code, unless `removalPolicy` is `"delete"`. */
export class StorageBucket extends Resource<StorageBucketProps> implements IStorageBucket {
  /** A bucket that the app does not declare. */
  static fromName(pool: Ref<"storage-pool">, name: string): IStorageBucket {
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

  protected render(builder: ResourceBuilder, props: StorageBucketProps): void {
    builder.pool = builder.refer("storage-pool", props.pool, "pool");
    builder.target = props.target;
    builder.config.set("size", props.size, "size");
  }
}

import type { Construct } from "constructs";
import { CATALOG, type POOL_KEYS, type VOLUME_DEFAULTS } from "../catalog/index.js";
import type { ResourceBuilder } from "./builder.js";
import { defineKind } from "./definition.js";
import { existing, type IResource } from "./existing.js";
import type { ConfigOf } from "./key-table.js";
import type { MemberConfigProps } from "./member-config.js";
import { MEMBER_CONFIG_SCHEMA, renderMemberConfig } from "./member-config.js";
import type { ResourceProps } from "./resource.js";
import { kindTest, Resource } from "./resource.js";

type PoolConfig = ConfigOf<typeof POOL_KEYS, "pool"> & ConfigOf<typeof VOLUME_DEFAULTS, "pool">;

export interface StoragePoolProps extends ResourceProps<PoolConfig>, MemberConfigProps<PoolConfig> {
  /** The storage driver. */
  readonly driver: "dir" | "btrfs" | "zfs" | "lvm" | "ceph" | "cephfs" | "cephobject" | (string & {});
  /**
   * The folder, block device or dataset to use.
   * @default a folder or loop file that the server makes
   */
  readonly source?: string;
  /**
   * The size of the loop file, such as `"30GiB"`.
   * @default chosen by the server
   */
  readonly size?: string | number;
}

const KIND = defineKind(CATALOG["storage-pool"], { props: { memberConfig: MEMBER_CONFIG_SCHEMA } });

/**
 * A storage pool. Its `volume.*` keys are handed down to new volumes.
 * @example
 * new StoragePool(stack, "fast", { driver: "zfs", size: "30GiB" });
 */
export class StoragePool extends Resource<StoragePoolProps> {
  static override readonly is = kindTest<StoragePool>(KIND);

  /** A pool that the app does not declare. */
  static fromName(scope: Construct, name: string): IResource<"storage-pool"> {
    return existing(scope, "storage-pool", name);
  }

  declare readonly kind: "storage-pool";

  constructor(scope: Construct, id: string, props: StoragePoolProps) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, props: StoragePoolProps): void {
    super.render(builder, props);
    renderMemberConfig(builder, props);
  }
}

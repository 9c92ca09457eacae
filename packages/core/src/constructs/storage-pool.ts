import type { Construct } from "constructs";
import { POOL_KEYS, VOLUME_KEYS } from "../catalog/known-keys.js";
import { SINGLE_WORD } from "../catalog/names.js";
import type { ResourceBuilder } from "./builder.js";
import { type ConfigOf, keyTable, prefixed } from "./key-table.js";
import { MEMBER_CONFIG_SCHEMA, type MemberConfigProps, renderMemberConfig } from "./member-config.js";
import { fixedText, scalar, text } from "./props.js";
import { defineKind, Resource, type ResourceProps } from "./resource.js";

const VOLUME_DEFAULTS = prefixed("volume.", VOLUME_KEYS);
const KEYS = keyTable(POOL_KEYS, VOLUME_DEFAULTS);

type PoolConfig = ConfigOf<typeof POOL_KEYS> & ConfigOf<typeof VOLUME_DEFAULTS>;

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

const KIND = defineKind({
  kind: "storage-pool",
  scope: "server",
  required: { driver: fixedText },
  props: { source: text, size: scalar, memberConfig: MEMBER_CONFIG_SCHEMA },
  names: SINGLE_WORD,
  keys: KEYS,
});

/** A storage pool. Its `volume.*` keys are handed down to new volumes. */
export class StoragePool extends Resource<StoragePoolProps> {
  declare readonly kind: "storage-pool";

  constructor(scope: Construct, id: string, props: StoragePoolProps) {
    super(scope, id, props, KIND);
  }

  protected render(builder: ResourceBuilder, props: StoragePoolProps): void {
    builder.spec.driver = props.driver;
    builder.config.setMapped({ source: "source", size: "size" }, props);
    renderMemberConfig(builder, props, KEYS);
  }
}

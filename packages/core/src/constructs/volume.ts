import type { Construct } from "constructs";
import { CATALOG, type VOLUME_KEYS } from "../catalog/index.js";
import type { ResourceBuilder } from "./builder.js";
import type { CopyOf } from "./copy-of.js";
import { copyOfSchema, renderCopyOf, renderOrigin } from "./copy-of.js";
import { defineKind } from "./definition.js";
import type { ConfigOf } from "./key-table.js";
import { absolutePath, localPath } from "./local-files.js";
import { reference } from "./props.js";
import type { Named, Ref } from "./reference.js";
import { nameOf } from "./reference.js";
import type { ProjectScopedProps, ResourceProps } from "./resource.js";
import { kindTest, Resource } from "./resource.js";

/** A custom volume, whether or not the app declares it. */
export interface IVolume extends Named<"volume"> {
  /** The name of its pool. */
  readonly pool: string;
}

/** The volume to copy, with its pool. */
export interface VolumeCopyOf extends CopyOf<IVolume> {
  /**
   * The pool of an original that is given by name.
   * @default that of the copy
   */
  readonly pool?: Ref<"storage-pool">;
}

export interface VolumeProps extends ResourceProps<ConfigOf<typeof VOLUME_KEYS, "volume">>, ProjectScopedProps {
  /** The pool that holds it. */
  readonly pool: Ref<"storage-pool">;
  /**
   * Its size, such as `"5GiB"`.
   * @default the pool's default
   */
  readonly size?: string | number;
  /**
   * Whether it holds files, or is a disk for virtual machines.
   * @default "filesystem"
   */
  readonly contentType?: "filesystem" | "block";
  /**
   * The cluster member that holds it, on a local pool.
   * @default that of the instance that uses it
   */
  readonly target?: string;
  /**
   * The volume to start as a copy of. A name may be `"volume/snapshot"`.
   * @default it starts empty
   */
  readonly copyOf?: string | IVolume | VolumeCopyOf;
  /**
   * A file on this machine that `storage volume export` wrote. It is used only at creation.
   * @default none
   */
  readonly fromBackup?: string | URL;
  /**
   * An ISO image on this machine. The volume is then a read-only disk for virtual machines.
   * @default none
   */
  readonly iso?: string | URL;
}

const KIND = defineKind(CATALOG.volume, {
  props: { copyOf: copyOfSchema("volume", { pool: reference("storage-pool") }), fromBackup: localPath, iso: localPath },
  removalPolicy: "retain",
});

/**
 * A custom storage volume. It stays on the server when it leaves the code, unless `removalPolicy` is `"delete"`.
 * @example
 * const uploads = new Volume(stack, "uploads", { pool: "default", size: "5GiB" });
 * web.addMount("uploads", { volume: uploads, path: "/srv/uploads" });
 */
export class Volume extends Resource<VolumeProps> implements IVolume {
  static override readonly is = kindTest<Volume>(KIND);

  /** A volume that the app does not declare. */
  static fromName(pool: Ref<"storage-pool">, name: string): IVolume;
  /** The same, with a scope first, as every other `fromName` has. */
  static fromName(scope: Construct, pool: Ref<"storage-pool">, name: string): IVolume;
  static fromName(...args: [...scope: Construct[], pool: Ref<"storage-pool">, name: string]): IVolume {
    const [pool, name] = args.slice(-2) as [Ref<"storage-pool">, string];
    return { kind: "volume", name, pool: nameOf(pool) };
  }

  declare readonly kind: "volume";
  /** The name of its pool. */
  readonly pool: string;

  constructor(scope: Construct, id: string, props: VolumeProps) {
    super(scope, id, props, KIND);
    this.pool = nameOf(props?.pool);
  }

  protected override render(builder: ResourceBuilder, props: VolumeProps): void {
    super.render(builder, props);
    if (props.copyOf) renderCopyOf(builder, this, props.copyOf);
    renderOrigin(builder, { copyOf: props.copyOf, fromBackup: props.fromBackup, iso: props.iso });
    if (!props.iso) return;
    if (props.contentType) builder.error("contentType", "A volume with `iso` has the content type of an ISO.");
    builder.spec.content_type = "iso";
    builder.spec.source = { asset: builder.asset(absolutePath(props.iso), "iso") };
  }
}

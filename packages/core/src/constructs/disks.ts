import { Construct } from "constructs";
import { MOUNT, ROOT_DISK } from "../catalog/index.js";
import type { ResourceBuilder } from "./builder.js";
import type { DeviceConfig } from "./devices.js";
import { deviceKeys } from "./devices.js";
import { objectSchema } from "./properties.js";
import { keyValues, reference } from "./props.js";
import type { Ref } from "./reference.js";
import { nameOf } from "./reference.js";
import type { IVolume } from "./volume.js";

/** The disk that an instance's root file system is on. */
export interface RootDisk {
  /** The pool that holds it. */
  readonly pool: Ref<"storage-pool">;
  /**
   * Its size, such as `"10GiB"`.
   * @default the pool's default
   */
  readonly size?: string | number;
  /**
   * Any other keys of the device.
   * @default none
   */
  readonly config?: DeviceConfig<"disk">;
}

/** A volume or a host path, attached to an instance. It needs either `volume` or `source`. */
export interface Mount {
  /**
   * The custom volume to attach.
   * @default none
   */
  readonly volume?: string | IVolume;
  /**
   * The pool of a `volume` that is given by name.
   * @default the volume's own
   */
  readonly pool?: Ref<"storage-pool">;
  /**
   * The file or folder on the host to share.
   * @default none
   */
  readonly source?: string;
  /**
   * Where it appears in the guest.
   * @default not mounted, which suits only a virtual machine's block devices
   */
  readonly path?: string;
  /**
   * Keep the guest from writing to it.
   * @default false
   */
  readonly readonly?: boolean;
  /**
   * Translate the owners of a host path's files to the container's users.
   * @default false
   */
  readonly shift?: boolean;
  /**
   * Any other keys of the device.
   * @default none
   */
  readonly config?: DeviceConfig<"disk">;
}

export const ROOT_DISK_SCHEMA = objectSchema(ROOT_DISK, { config: keyValues });

export const MOUNT_SCHEMA = objectSchema(MOUNT, {
  volume: reference("volume"),
  pool: reference("storage-pool"),
  config: keyValues,
});

export function renderRootDisk(builder: ResourceBuilder, disk: RootDisk): void {
  const keys = deviceKeys(builder, "root", "disk", "rootDisk");
  keys.set("path", "/", "rootDisk");
  keys.setMapped(ROOT_DISK, disk, "rootDisk");
  keys.setAll(disk.config, "rootDisk.config");
}

export function renderMount(builder: ResourceBuilder, name: string, mount: Mount): void {
  const field = `mounts.${name}`;
  const keys = deviceKeys(builder, name, "disk", field);
  const { volume } = mount;
  keys.setProperty({ key: "pool", refersTo: "storage-pool" }, mount.pool, `${field}.pool`);
  if (volume !== undefined) {
    const pool = typeof volume === "string" ? nameOf(mount.pool) : volume.pool;
    if (!Construct.isConstruct(volume) && !pool) {
      builder.error(`${field}.pool`, "A volume that is given by name needs its pool.");
    }
    keys.set("pool", pool, `${field}.volume`);
    keys.set("source", builder.refer("volume", volume, `${field}.volume`, { pool }), `${field}.volume`);
  }
  keys.setMapped(MOUNT, mount, field);
  keys.setAll(mount.config, `${field}.config`);
  if (keys.get("source") === undefined) builder.error(field, "A mount needs `volume` or `source`.");
}

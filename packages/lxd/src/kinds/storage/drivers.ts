import { configField, type Fields, isOn, textAt } from "../../model/fields.js";

// What sets the storage drivers apart. Each function takes the fields of a pool.

/** The size of a volume on a block device, if neither it nor its pool gives one. */
export const DEFAULT_BLOCK_SIZE = "10GiB";

const LOCAL = ["dir", "btrfs", "lvm", "zfs"];
const WITHOUT_BLOCK_DEVICES = ["dir", "btrfs", "cephfs", "cephobject"];

/** Whether each cluster member has volumes of its own. */
export function isLocal(pool: Fields | undefined): boolean {
  return LOCAL.includes(textAt(pool, "driver") ?? "");
}

/** Whether a new volume's file system lies on a block device of its own. */
export function isOnBlockDevices(pool: Fields | undefined): boolean {
  const driver = textAt(pool, "driver");
  if (driver === "zfs") return isOn(pool?.get(configField("volume.zfs.block_mode")));
  return driver !== undefined && !WITHOUT_BLOCK_DEVICES.includes(driver);
}

/** Whether all members see a volume of this content type, but only one at a time may have it attached. */
export function isAttachedOnOneMember(pool: Fields | undefined, content: string, flavor: "lxd" | "incus"): boolean {
  if (isLocal(pool) || !isOnBlockDevices(pool) || content === "iso") return false;
  return !(content === "block" && flavor === "incus" && ["ceph", "lvmcluster"].includes(textAt(pool, "driver") ?? ""));
}

import type { Value } from "@lxdcdk/core/manifest";
import { type Address, DEFAULT_PROJECT } from "./address.js";
import type { Body } from "./body.js";
import {
  configKeyOf,
  deviceField,
  deviceOf,
  type Fields,
  type FieldWrite,
  flatten,
  NO_FIELDS,
  orUnset,
  pathOf,
  textAt,
} from "./fields.js";

export type Device = ReadonlyMap<string, Value>;

/** An instance's config and devices with its profiles merged in. */
export interface Expanded {
  readonly config: ReadonlyMap<string, Value>;
  readonly devices: ReadonlyMap<string, Device>;
}

export function devicesOf(fields: Fields): Map<string, Device> {
  const devices = new Map<string, Map<string, Value>>();
  fields.forEach((value, id) => {
    const name = deviceOf(id);
    if (name !== undefined) devices.set(name, (devices.get(name) ?? new Map()).set(pathOf(id)[2], value));
  });
  return devices;
}

/** Merges profiles and an instance. Later layers win: config key by key, devices whole. */
export function expand(layers: readonly (Fields | undefined)[]): Expanded {
  const config = new Map<string, Value>();
  const devices = new Map<string, Device>();
  for (const layer of layers) {
    if (!layer) continue;
    layer.forEach((value, id) => {
      const key = configKeyOf(id);
      if (key !== undefined && orUnset(value) !== undefined) config.set(key, value);
    });
    for (const [name, device] of devicesOf(layer)) {
      if (device.get("type") === "none") devices.delete(name);
      else devices.set(name, device);
    }
  }
  return { config, devices };
}

export function rootDiskOf({ devices }: Expanded): { name: string; device: Device } | undefined {
  for (const [name, device] of devices) if (isRootDisk(device)) return { name, device };
  return undefined;
}

export function isRootDisk(device: Device): boolean {
  return device.get("type") === "disk" && device.get("path") === "/" && !device.has("source");
}

/** Whether a device mounts a volume or a folder of the host. */
export function isMount(device: Device): boolean {
  return device.get("type") === "disk" && device.has("path") && !isRootDisk(device);
}

/** A device that hides any of the same name in an earlier layer. */
export const MASKING_DEVICE: Device = new Map([["type", "none"]]);

/** The network that a NIC is attached to, by either of its two spellings. A bridge is always in the default project. */
export function networkOf(device: Device, project: string | undefined): Address | undefined {
  if (device.get("type") !== "nic") return undefined;
  const isByParent = !device.has("network") && device.get("nictype") === "bridged";
  const name = textAt(device, isByParent ? "parent" : "network");
  return name === undefined ? undefined : { kind: "network", project: isByParent ? DEFAULT_PROJECT : project, name };
}

export function withoutKeys(device: Device, keys: readonly string[]): Device {
  return new Map([...device].filter(([key]) => !keys.includes(key)));
}

/** The writes that give a resource with these fields exactly this device. */
export function deviceWrites(fields: Fields | undefined, name: string, device: Device): FieldWrite[] {
  const own = devicesOf(fields ?? NO_FIELDS).get(name);
  const keys = [...new Set([...(own?.keys() ?? []), ...device.keys()])];
  return keys
    .filter((key) => own?.get(key) !== device.get(key))
    .map((key) => ({ id: deviceField(name, key), after: device.get(key) }));
}

/** The name of the volume that a disk mounts. What follows a slash is a path inside the volume. */
export function volumeNameOf(disk: Device): string | undefined {
  return textAt(disk, "source")?.split("/")[0];
}

/** An instance's config and devices, with those of its profiles, as the server has merged them. */
export function expandedFieldsOf({ expanded_config: config, expanded_devices: devices }: Body): Fields {
  return flatten({ config, devices });
}

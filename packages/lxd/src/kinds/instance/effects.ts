import { configField, deviceField, sameValue, textAt } from "../../model/fields.js";
import { keyMatcher } from "../../model/globs.js";
import type { Rating } from "../../model/impact.js";
import type { Draft } from "../draft.js";
import { rater } from "../rating.js";
import { type Device, type Expanded, isRootDisk } from "./expanded.js";
import {
  CLOUD_INIT_KEYS,
  CLOUD_INIT_NOTE,
  CONTAINER_KEYS,
  DEVICE_KEYS,
  HOTPLUGGED_IN_VIRTUAL_MACHINES,
  VIRTUAL_MACHINE_KEYS,
} from "./impacts.js";

/** What one changed field of the merged configuration does to an instance that is running. */
export interface Effect extends Rating {
  readonly id: string;
}

export const isCloudInitKey = keyMatcher(CLOUD_INIT_KEYS);
const rateContainerKey = rater(CONTAINER_KEYS, "next-boot");
const rateVirtualMachineKey = rater(VIRTUAL_MACHINE_KEYS, "restart");
const rateDeviceKey = rater(DEVICE_KEYS, "interrupt");
const NO_DEVICE: Device = new Map();

export function isVirtualMachine({ before, after }: Draft): boolean {
  return (after ?? before)?.get("type") === "virtual-machine";
}

export function usesCloudInit({ config }: Expanded): boolean {
  return [...config.keys()].some(isCloudInitKey);
}

export function effectsOf(instance: Draft, before: Expanded, after: Expanded): Effect[] {
  const rateKey = isVirtualMachine(instance) ? rateVirtualMachineKey : rateContainerKey;
  const effects = changedKeys(before.config, after.config).map((key) => ({ id: configField(key), ...rateKey(key) }));
  for (const name of new Set([...before.devices.keys(), ...after.devices.keys()])) {
    const [old = NO_DEVICE, device = NO_DEVICE] = [before.devices.get(name), after.devices.get(name)];
    const keys = changedKeys(old, device);
    if (keys.length === 0) continue;
    const whole = rateWholeDevice(instance, old, device, before, after);
    for (const key of keys) {
      effects.push({ id: deviceField(name, key), ...(whole ?? rateDeviceKey(`${typeOf(instance, device)} ${key}`)) });
    }
  }
  return effects;
}

function changedKeys(before: Device, after: Device): string[] {
  return [...new Set([...before.keys(), ...after.keys()])].filter((key) => !sameValue(before.get(key), after.get(key)));
}

/** Where more changes than a key: a device comes or goes, or a mount gets other contents. */
function rateWholeDevice(
  instance: Draft,
  old: Device,
  device: Device,
  before: Expanded,
  after: Expanded,
): Rating | undefined {
  const type = String(device.get("type") ?? old.get("type"));
  if (isVirtualMachine(instance)) {
    if (!HOTPLUGGED_IN_VIRTUAL_MACHINES.includes(type)) return { impact: "restart" };
    if (isRootDisk(device) && !sameValue(old.get("size"), device.get("size"))) return { impact: "next-boot" };
  }
  if (type === "disk" && [...before.devices.values()].some((former) => swapsVolume(former, device))) {
    return { impact: "restart", note: "another volume under the same mount" };
  }
  if (old !== NO_DEVICE && device !== NO_DEVICE) return undefined;
  // The server gives cloud-init a new instance id whenever the set of NICs changes.
  if (type === "nic" && usesCloudInit(after)) {
    return {
      impact: "next-boot",
      note: `${device === NO_DEVICE ? "unplugged" : "plugged in"} at once; ${CLOUD_INIT_NOTE}`,
    };
  }
  return { impact: device === NO_DEVICE ? "interrupt" : "live" };
}

function swapsVolume(former: Device, device: Device): boolean {
  const same = (key: string): boolean => sameValue(former.get(key), device.get(key));
  const isMount = former.get("type") === "disk" && device.has("path") && !isRootDisk(device);
  return isMount && same("path") && (former.has("pool") || device.has("pool")) && !(same("source") && same("pool"));
}

function typeOf({ scene, address }: Draft, device: Device): string {
  if (device.get("type") !== "nic") return String(device.get("type"));
  const name = textAt(device, "network");
  if (name === undefined) return String(device.get("nictype")).replace("bridged", "bridge");
  return textAt(scene.find({ kind: "network", project: address.project, name })?.after, "type") ?? "bridge";
}

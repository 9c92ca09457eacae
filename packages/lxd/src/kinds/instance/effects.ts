import { keyMatcher } from "@lxdcdk/core/manifest";
import { configField, deviceField, sameValue, textAt } from "../../model/fields.js";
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
  IGNORED_BY_VIRTUAL_MACHINES,
  NEVER_HOTPLUGGED,
  VIRTUAL_MACHINE_KEYS,
} from "./impacts.js";

/** What one changed field of the merged configuration does to an instance that is running. */
export interface Effect extends Rating {
  readonly id: string;
}

export const isCloudInitKey = keyMatcher(CLOUD_INIT_KEYS);
const rateContainerKey = rater(CONTAINER_KEYS, "next-boot");
const rateVirtualMachineKey = rater(VIRTUAL_MACHINE_KEYS, "restart");
const LET_THROUGH = IGNORED_BY_VIRTUAL_MACHINES.map((rule) => ({ ...rule, matches: keyMatcher(rule.keys) }));
const rateDeviceKey = rater(DEVICE_KEYS, "interrupt");
const NO_DEVICE: Device = new Map();

export function isVirtualMachine({ before, after }: Draft): boolean {
  return (after ?? before)?.get("type") === "virtual-machine";
}

export function usesCloudInit({ config }: Expanded): boolean {
  return [...config.keys()].some(isCloudInitKey);
}

export function effectsOf(instance: Draft, before: Expanded, after: Expanded): Effect[] {
  const effects = changedKeys(before.config, after.config).map((key) => {
    return { id: configField(key), ...rateKey(instance, key) };
  });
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

function rateKey(instance: Draft, key: string): Rating {
  if (!isVirtualMachine(instance)) return rateContainerKey(key);
  // No extension tells which keys a server lets through.
  const { flavor, version } = instance.scene.world.server;
  const isLetThrough = LET_THROUGH.some(
    (rule) => rule.flavor === flavor && !rule.except.test(version) && rule.matches(key),
  );
  return isLetThrough ? { impact: "none" } : rateVirtualMachineKey(key);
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
  if ([old, device].some((each) => each !== NO_DEVICE && !isHotplugged(instance, each))) {
    return { impact: "restart", note: "cannot be plugged in or out while the instance runs" };
  }
  if (isVirtualMachine(instance) && isRootDisk(device) && !sameValue(old.get("size"), device.get("size"))) {
    return { impact: "next-boot" };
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

function isHotplugged(instance: Draft, device: Device): boolean {
  if (NEVER_HOTPLUGGED.includes(String(device.get("nictype") ?? device.get("gputype")))) return false;
  if (!isVirtualMachine(instance)) return true;
  // Newer servers can share a folder with a running machine, but not over every bus.
  const isFolder = device.get("type") === "disk" && device.has("path") && !isRootDisk(device);
  return !isFolder && HOTPLUGGED_IN_VIRTUAL_MACHINES.includes(String(device.get("type")));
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

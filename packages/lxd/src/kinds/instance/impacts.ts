import { keyMatcher } from "@lxdcdk/core/manifest";
import { type Device, type Expanded, isMount, isRootDisk } from "../../model/devices.js";
import { configField, deviceField, type FieldId, partOf, sameValue, shrinks, textAt } from "../../model/fields.js";
import { type ImpactTable, type Rating, rater } from "../../model/impact.js";
import type { Resource } from "../../provider/resource.js";
import { DEFAULT_BLOCK_SIZE, isOnBlockDevices } from "../storage/drivers.js";
import { rateHotplug } from "./hotplug.js";
import { isSeededOnce } from "./seed.js";
import { isVirtualMachine } from "./state.js";

// What an edit does to a running instance. The servers' own `liveupdate` notes are wrong in places,
// so these tables follow what a guest can observe.

export const CLOUD_INIT_KEYS = ["cloud-init.*", "user.user-data", "user.vendor-data", "user.network-config"];
const CLOUD_INIT_NOTE = "cloud-init runs its first-boot steps again at the next start";

const SEEDED_NOTE = "its image seeds cloud-init only at creation, so this counts only after a rebuild";

const EVERY_INSTANCE: ImpactTable = [
  ["next-boot", CLOUD_INIT_KEYS, CLOUD_INIT_NOTE],
  ["next-boot", ["environment.*"], "new commands see it at once, services after a restart"],
  ["none", ["user.*", "image.*", "volatile.*", "boot.*", "snapshots.*", "cluster.evacuate", "security.tags"]],
  ["live", ["security.devlxd", "security.guestapi"]],
];

export const CONTAINER_KEYS: ImpactTable = [
  ...EVERY_INSTANCE,
  ["none", ["migration.*", "placement.group", "security.protection.*"]],
  ["live", ["security.devlxd.*", "security.guestapi.*"]],
  ["live", ["limits.cpu", "limits.cpu.*", "limits.memory", "limits.memory.*", "limits.processes"]],
  ["live", ["limits.disk.priority", "limits.network.priority", "limits.hugepages.*"]],
  ["live", ["linux.kernel_modules", "linux.kernel_modules.load", "raw.apparmor"]],
  ["next-boot", ["security.privileged", "security.nesting", "security.idmap.*", "security.syscalls.*"]],
  ["next-boot", ["security.delegate_bpf*", "security.bpffs.*", "security.selinux.*"]],
  ["next-boot", ["limits.kernel.*", "linux.sysctl.*", "raw.lxc", "raw.idmap", "raw.seccomp"]],
  ["next-boot", ["nvidia.*", "oci.*", "ubuntu_pro.*"]],
];

/** The server refuses to store most keys while a virtual machine runs. `rateHotplug` has the exceptions. */
export const VIRTUAL_MACHINE_KEYS: ImpactTable = [
  ["restart", ["initial.*"]],
  ["next-boot", ["security.secureboot", "security.csm", "boot.mode", "boot.debug_edk2"]],
  ...EVERY_INSTANCE,
  ["live", ["security.agent.metrics", "limits.memory.oom_priority"]],
  ["restart", ["limits.*", "raw.*", "security.*", "migration.*", "agent.*", "smbios11.*", "systemd.*"]],
  ["restart", ["linux.*", "nvidia.*", "oci.*", "placement.group", "ubuntu_pro.*"]],
];

const CONTAINERS_ONLY = [
  ...["limits.cpu.allowance", "limits.cpu.priority", "limits.hugepages.*", "limits.processes"],
  ...["limits.memory.enforce", "limits.memory.swap*", "linux.kernel_modules*", "migration.incremental.*"],
  ...["raw.lxc", "raw.seccomp", "security.idmap.*", "security.privileged", "security.protection.shift"],
  "security.syscalls.*",
];

/** Keys that have no effect on a virtual machine, and the server versions that accept them while it runs. */
const IGNORED_BY_VIRTUAL_MACHINES = [
  { flavor: "lxd", except: /^5\.(0\.[0-2]|\d|1\d)$/, keys: [...CONTAINERS_ONLY, "security.nesting"] },
  { flavor: "incus", except: /^0\./, keys: CONTAINERS_ONLY },
  { flavor: "incus", except: /^(0\..*|6\.0\.0|6\.[0-2])$/, keys: ["security.protection.delete"] },
  { flavor: "incus", except: /^([0-6]\.|7\.0\.[01]$|7\.[0-3]$|7\.[1-3]\.|$)/, keys: ["security.protection.start"] },
] as const;

/** Keyed by `TYPE KEY`, where a NIC's type is that of its network. Any other edit replugs the device. */
const DEVICE_KEYS: ImpactTable = [
  ["live", ["bridge ipv4.address"], "the guest takes it when it renews its lease"],
  ["interrupt", ["bridge ipv6.address"], "takes the link down and up"],
  ["live", ["bridge limits.*", "bridge ipv?.routes*", "bridge security.*_filtering", "bridge security.acls*"]],
  ["live", ["p2p limits.*", "p2p ipv?.routes", "routed limits.*", "ovn security.acls"]],
  ["live", ["disk limits.read", "disk limits.write", "disk limits.max", "disk size", "disk size.state"]],
  ["interrupt", ["disk *"], "remounts the disk"],
  ["interrupt", ["proxy *"], "ends the proxy's open connections"],
  ["interrupt", ["*"], "replugs the device"],
];

/** The device types that a running virtual machine can gain or lose. */
const HOTPLUGGED_IN_VIRTUAL_MACHINES = ["nic", "disk", "proxy", "usb"];

/** The types of NIC and GPU that not even a running container can gain or lose. */
const NEVER_HOTPLUGGED = ["ipvlan", "mig"];

/** What one changed field of the merged configuration does to an instance that is running. */
export interface Effect extends Rating {
  readonly id: FieldId;
}

export const isCloudInitKey = keyMatcher(CLOUD_INIT_KEYS);
const rateContainerKey = rater(CONTAINER_KEYS, "next-boot");
const rateVirtualMachineKey = rater(VIRTUAL_MACHINE_KEYS, "restart");
const LET_THROUGH = IGNORED_BY_VIRTUAL_MACHINES.map((rule) => ({ ...rule, matches: keyMatcher(rule.keys) }));
const rateDeviceKey = rater(DEVICE_KEYS, "interrupt");
const NO_DEVICE: Device = new Map();

/** Whether the guest has cloud-init data, and reads it from the server at each boot. */
export function rerunsCloudInit(instance: Resource, { config }: Expanded): boolean {
  return [...config.keys()].some(isCloudInitKey) && !isSeededOnce(instance);
}

export function effectsOf(instance: Resource, before: Expanded, after: Expanded): Effect[] {
  const effects: Effect[] = changedKeys(before.config, after.config).map((key) => {
    return { id: configField(key), ...rateKey(instance, key, before, after) };
  });
  for (const name of new Set([...before.devices.keys(), ...after.devices.keys()])) {
    const [old = NO_DEVICE, device = NO_DEVICE] = [before.devices.get(name), after.devices.get(name)];
    const keys = changedKeys(old, device);
    if (keys.length === 0) continue;
    const whole = rateWholeDevice(instance, old, device, before, after);
    for (const key of keys) {
      const rating = whole ?? rateLabel(instance, device, key) ?? rateDeviceKey(`${typeOf(instance, device)} ${key}`);
      effects.push({ id: deviceField(name, key), ...rating });
    }
  }
  return effects;
}

function rateKey(instance: Resource, key: string, before: Expanded, after: Expanded): Rating {
  if (isCloudInitKey(key) && isSeededOnce(instance)) return { impact: "none", note: SEEDED_NOTE };
  if (!isVirtualMachine(instance)) return rateContainerKey(key);
  // No extension tells which keys a server lets through.
  const { flavor, version } = instance.graph.server;
  const isLetThrough = LET_THROUGH.some(
    (rule) => rule.flavor === flavor && !rule.except.test(version) && rule.matches(key),
  );
  return isLetThrough ? { impact: "none" } : (rateHotplug(instance, key, before, after) ?? rateVirtualMachineKey(key));
}

/** Since the release that brought `disk_wwn`, Incus replugs a device for a `user.*` key only if the key is removed. */
function rateLabel({ graph }: Resource, device: Device, key: string): Rating | undefined {
  const isKept = key.startsWith("user.") && device.has(key) && graph.server.extensions.has("disk_wwn");
  return isKept ? { impact: "live" } : undefined;
}

function changedKeys(before: Device, after: Device): string[] {
  return [...new Set([...before.keys(), ...after.keys()])].filter((key) => !sameValue(before.get(key), after.get(key)));
}

/** Rates a change to more than a key: a device comes or goes, or a mount gets other contents. */
function rateWholeDevice(
  instance: Resource,
  old: Device,
  device: Device,
  before: Expanded,
  after: Expanded,
): Rating | undefined {
  const type = String(device.get("type") ?? old.get("type"));
  if ([old, device].some((each) => each !== NO_DEVICE && !isHotplugged(instance, each))) {
    return { impact: "restart", note: "cannot be plugged in or out while the instance runs" };
  }
  const size = { before: old.get("size"), after: device.get("size") };
  if (isRootDisk(device) && !sameValue(size.before, size.after)) {
    if (isVirtualMachine(instance)) return { impact: "next-boot" };
    // With no size of its own, a block device has the pool's default.
    const pool = instance.graph.find({ kind: "storage-pool", name: textAt(device, "pool") ?? "" })?.after;
    const before = size.before ?? pool?.get(configField("volume.size")) ?? DEFAULT_BLOCK_SIZE;
    if (isOnBlockDevices(pool) && shrinks({ ...size, before }))
      return { impact: "next-boot", note: "a mounted file system cannot shrink" };
  }
  if (type === "disk" && [...before.devices.values()].some((former) => swapsVolume(former, device))) {
    return { impact: "restart", note: "another volume under the same mount" };
  }
  if (old !== NO_DEVICE && device !== NO_DEVICE) return undefined;
  // The server gives cloud-init a new instance id whenever the set of NICs changes.
  if (type === "nic" && rerunsCloudInit(instance, after)) {
    return {
      impact: "next-boot",
      note: `${device === NO_DEVICE ? "unplugged" : "plugged in"} at once; ${CLOUD_INIT_NOTE}`,
    };
  }
  return { impact: device === NO_DEVICE ? "interrupt" : "live" };
}

function isHotplugged(instance: Resource, device: Device): boolean {
  if (NEVER_HOTPLUGGED.includes(String(device.get("nictype") ?? device.get("gputype")))) return false;
  if (!isVirtualMachine(instance)) return true;
  // Newer servers can share a folder with a running machine, but not over every bus.
  return !isMount(device) && HOTPLUGGED_IN_VIRTUAL_MACHINES.includes(String(device.get("type")));
}

function swapsVolume(former: Device, device: Device): boolean {
  const same = (key: string): boolean => sameValue(former.get(key), device.get(key));
  return (
    isMount(former) &&
    isMount(device) &&
    same("path") &&
    (former.has("pool") || device.has("pool")) &&
    !(same("source") && same("pool"))
  );
}

function typeOf({ graph, address }: Resource, device: Device): string {
  if (device.get("type") !== "nic") return String(device.get("type"));
  const name = textAt(device, "network");
  if (name === undefined) return String(device.get("nictype")).replace("bridged", "bridge");
  return textAt(graph.find({ kind: "network", project: address.project, name })?.after, "type") ?? "bridge";
}

/** The keys and devices among these that take effect only at the next start. */
export function waitingParts(effects: readonly Pick<Effect, "id" | "impact">[]): string[] {
  return effects.flatMap(({ id, impact }) => (impact === "next-boot" && partOf(id)) || []);
}

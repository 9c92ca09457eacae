import type { ImpactTable } from "../rating.js";

// What an edit does to a running instance. The servers' own `liveupdate` notes are wrong in places,
// so these tables follow what a guest can observe.

export const CLOUD_INIT_KEYS = ["cloud-init.*", "user.user-data", "user.vendor-data", "user.network-config"];
export const CLOUD_INIT_NOTE = "cloud-init runs its first-boot steps again at the next start";

const EVERY_INSTANCE: ImpactTable = [
  ["next-boot", CLOUD_INIT_KEYS, CLOUD_INIT_NOTE],
  ["next-boot", ["environment.*"], "new commands see it at once, services after a restart"],
  ["none", ["user.*", "image.*", "volatile.*", "boot.*", "snapshots.*", "cluster.evacuate"]],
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

/**
 * The server refuses to store most keys while a virtual machine runs. Whether it can change CPUs and memory
 * depends on QEMU and on how the machine booted, which no plan can see.
 */
export const VIRTUAL_MACHINE_KEYS: ImpactTable = [
  ["next-boot", ["security.secureboot", "security.csm", "boot.mode", "boot.debug_edk2"]],
  ...EVERY_INSTANCE,
  ["live", ["security.agent.metrics"]],
  ["restart", ["limits.*", "raw.*", "security.*", "migration.*", "agent.*", "smbios11.*", "systemd.*"]],
  ["restart", ["linux.*", "nvidia.*", "oci.*", "placement.group", "ubuntu_pro.*"]],
];

const CONTAINERS_ONLY = [
  ...["limits.cpu.allowance", "limits.cpu.priority", "limits.hugepages.*", "limits.processes"],
  ...["limits.memory.enforce", "limits.memory.swap*", "linux.kernel_modules*", "migration.incremental.*"],
  ...["raw.lxc", "raw.seccomp", "security.idmap.*", "security.privileged", "security.protection.shift"],
  "security.syscalls.*",
];

/** Keys that mean nothing to a running virtual machine, and the servers that store them all the same. */
export const IGNORED_BY_VIRTUAL_MACHINES = [
  { flavor: "lxd", except: /^5\.(0\.[0-2]|\d|1\d)$/, keys: [...CONTAINERS_ONLY, "security.nesting"] },
  { flavor: "incus", except: /^0\./, keys: CONTAINERS_ONLY },
  { flavor: "incus", except: /^(0\..*|6\.0\.0|6\.[0-2])$/, keys: ["security.protection.delete"] },
] as const;

/** Keyed by `TYPE KEY`, where a NIC's type is that of its network. Any other edit replugs the device. */
export const DEVICE_KEYS: ImpactTable = [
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
export const HOTPLUGGED_IN_VIRTUAL_MACHINES = ["nic", "disk", "proxy", "usb"];

/** The types of NIC and GPU that not even a running container can gain or lose. */
export const NEVER_HOTPLUGGED = ["ipvlan", "mig"];

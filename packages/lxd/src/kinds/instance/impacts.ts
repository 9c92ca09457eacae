import type { ImpactTable } from "../rating.js";

// What an edit does to a running instance. The servers' own `liveupdate` notes are wrong in places,
// so these tables follow what a guest can observe.

export const CLOUD_INIT_KEYS = ["cloud-init.*", "user.user-data", "user.vendor-data", "user.network-config"];
export const CLOUD_INIT_NOTE = "cloud-init runs its first-boot steps again at the next start";

const EVERY_INSTANCE: ImpactTable = [
  ["next-boot", CLOUD_INIT_KEYS, CLOUD_INIT_NOTE],
  ["next-boot", ["environment.*"], "new commands see it at once, services after a restart"],
  ["none", ["user.*", "image.*", "volatile.*", "boot.*", "snapshots.*", "cluster.evacuate", "placement.group"]],
  ["none", ["security.protection.*"]],
  ["live", ["security.devlxd", "security.devlxd.*", "security.guestapi", "security.guestapi.*"]],
];

export const CONTAINER_KEYS: ImpactTable = [
  ...EVERY_INSTANCE,
  ["none", ["migration.*"]],
  ["live", ["limits.cpu", "limits.cpu.*", "limits.memory", "limits.memory.*", "limits.processes"]],
  ["live", ["limits.disk.priority", "limits.network.priority", "limits.hugepages.*"]],
  ["live", ["linux.kernel_modules", "linux.kernel_modules.load", "raw.apparmor"]],
  ["next-boot", ["security.privileged", "security.nesting", "security.idmap.*", "security.syscalls.*"]],
  ["next-boot", ["security.delegate_bpf*", "security.bpffs.*", "limits.kernel.*", "linux.sysctl.*"]],
  ["next-boot", ["raw.lxc", "raw.idmap", "raw.seccomp", "nvidia.*", "oci.*"]],
];

/** The server refuses to store most keys while a virtual machine runs. */
export const VIRTUAL_MACHINE_KEYS: ImpactTable = [
  ...EVERY_INSTANCE,
  ["next-boot", ["security.secureboot", "security.csm"]],
  ["live", ["security.agent.metrics"]],
  ["restart", ["limits.*", "raw.*", "security.*", "migration.*", "agent.*", "smbios11.*", "systemd.*"]],
];

/** Keyed by `TYPE KEY`, where a NIC's type is that of its network. Any other edit replugs the device. */
export const DEVICE_KEYS: ImpactTable = [
  ["live", ["bridge ipv4.address"], "the guest takes it when it renews its lease"],
  ["live", ["bridge limits.*", "bridge ipv?.routes*", "bridge security.*_filtering"]],
  ["live", ["p2p limits.*", "p2p ipv?.routes", "routed limits.*", "ovn security.acls"]],
  ["live", ["disk limits.read", "disk limits.write", "disk limits.max", "disk size", "disk size.state"]],
  ["interrupt", ["disk *"], "remounts the disk"],
  ["interrupt", ["proxy *"], "ends the proxy's open connections"],
  ["interrupt", ["*"], "replugs the device"],
];

/** The device types that a running virtual machine can gain or lose. */
export const HOTPLUGGED_IN_VIRTUAL_MACHINES = ["nic", "disk", "proxy", "usb"];

// The names and types of the keys that LXD or Incus knows.

// biome-ignore format: a list of names
export const INSTANCE_KEYS = {
  boolean: [
    "agent.nic_config", "boot.autorestart", "boot.autostart", "boot.debug_edk2", "limits.memory.hugepages",
    "migration.incremental.memory", "migration.stateful", "nvidia.runtime", "security.agent.metrics", "security.csm",
    "security.delegate_bpf", "security.devlxd", "security.devlxd.images", "security.devlxd.management.volumes",
    "security.guestapi", "security.guestapi.images", "security.idmap.isolated", "security.iommu", "security.nesting",
    "security.privileged", "security.protection.delete", "security.protection.shift", "security.protection.start",
    "security.secureboot", "security.sev", "security.sev.policy.es", "security.syscalls.deny_compat",
    "security.syscalls.deny_default", "security.syscalls.intercept.bpf", "security.syscalls.intercept.bpf.devices",
    "security.syscalls.intercept.mknod", "security.syscalls.intercept.mount", "security.syscalls.intercept.mount.shift",
    "security.syscalls.intercept.sched_setscheduler", "security.syscalls.intercept.setxattr",
    "security.syscalls.intercept.sysinfo", "snapshots.schedule.stopped",
  ],
  cpus: ["limits.cpu"],
  integer: [
    "boot.autostart.delay", "boot.autostart.priority", "boot.host_shutdown_timeout", "boot.stop.priority",
    "limits.cpu.priority", "limits.disk.priority", "limits.max_bus_ports", "limits.memory.oom_priority",
    "limits.memory.swap.priority", "limits.processes", "migration.incremental.memory.goal",
    "migration.incremental.memory.iterations", "security.idmap.base", "security.idmap.size",
  ],
  memory: ["limits.memory"],
  size: ["limits.hugepages.1GB", "limits.hugepages.1MB", "limits.hugepages.2MB", "limits.hugepages.64KB"],
  text: [
    "boot.host_shutdown_action", "boot.mode", "cloud-init.network-config", "cloud-init.user-data",
    "cloud-init.vendor-data", "cluster.evacuate", "limits.cpu.allowance", "limits.cpu.nodes", "limits.cpu.pin_strategy",
    "limits.memory.enforce", "limits.memory.hotplug", "limits.memory.swap", "limits.network.priority",
    "linux.kernel_modules", "linux.kernel_modules.load", "nvidia.driver.capabilities", "nvidia.require.cuda",
    "nvidia.require.driver", "oci.cwd", "oci.dns.domain", "oci.dns.nameservers", "oci.dns.search", "oci.entrypoint",
    "oci.gid", "oci.uid", "placement.group", "raw.apparmor", "raw.idmap", "raw.lxc", "raw.qemu", "raw.qemu.conf",
    "raw.qemu.qmp.early", "raw.qemu.qmp.post-start", "raw.qemu.qmp.pre-start", "raw.qemu.scriptlet", "raw.seccomp",
    "security.bpffs.delegate_attachs", "security.bpffs.delegate_cmds", "security.bpffs.delegate_maps",
    "security.bpffs.delegate_progs", "security.bpffs.path", "security.delegate_bpf.attach_types",
    "security.delegate_bpf.cmd_types", "security.delegate_bpf.map_types", "security.delegate_bpf.prog_types",
    "security.selinux.domain", "security.selinux.label_rootfs", "security.selinux.level", "security.selinux.type",
    "security.sev.session.data", "security.sev.session.dh", "security.syscalls.allow", "security.syscalls.blacklist",
    "security.syscalls.deny", "security.syscalls.intercept.mount.allowed", "security.syscalls.intercept.mount.fuse",
    "security.syscalls.whitelist", "snapshots.expiry", "snapshots.expiry.manual", "snapshots.pattern",
    "snapshots.schedule", "ubuntu_pro.guest_attach", "user.meta-data", "user.network-config", "user.user-data",
    "user.vendor-data",
  ],
} as const;

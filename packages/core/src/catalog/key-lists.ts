// Written by scripts/keys/generate.ts from the metadata of LXD and Incus. Do not edit it.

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
    "security.syscalls.intercept.mknod", "security.syscalls.intercept.mount",
    "security.syscalls.intercept.mount.shift", "security.syscalls.intercept.sched_setscheduler",
    "security.syscalls.intercept.setxattr", "security.syscalls.intercept.sysinfo", "snapshots.schedule.stopped",
  ],
  cpus: [
    "limits.cpu",
  ],
  integer: [
    "boot.autostart.delay", "boot.autostart.priority", "boot.host_shutdown_timeout", "boot.stop.priority",
    "limits.cpu.priority", "limits.disk.priority", "limits.max_bus_ports", "limits.memory.oom_priority",
    "limits.memory.swap.priority", "limits.processes", "migration.incremental.memory.goal",
    "migration.incremental.memory.iterations", "security.idmap.base", "security.idmap.size",
  ],
  memory: [
    "limits.memory",
  ],
  size: [
    "limits.hugepages.1GB", "limits.hugepages.1MB", "limits.hugepages.2MB", "limits.hugepages.64KB",
  ],
  text: [
    "boot.host_shutdown_action", "boot.mode", "cloud-init.network-config", "cloud-init.user-data",
    "cloud-init.vendor-data", "cluster.evacuate", "initial.secureboot.db", "initial.secureboot.dbt",
    "initial.secureboot.dbx", "initial.secureboot.kek", "initial.secureboot.mok", "initial.secureboot.pk",
    "limits.cpu.allowance", "limits.cpu.nodes", "limits.cpu.pin_strategy", "limits.memory.enforce",
    "limits.memory.hotplug", "limits.memory.swap", "limits.network.priority", "linux.kernel_modules",
    "linux.kernel_modules.load", "nvidia.driver.capabilities", "nvidia.require.cuda", "nvidia.require.driver",
    "oci.cwd", "oci.dns.domain", "oci.dns.nameservers", "oci.dns.search", "oci.entrypoint", "oci.gid", "oci.uid",
    "placement.group", "raw.apparmor", "raw.idmap", "raw.lxc", "raw.qemu", "raw.qemu.conf", "raw.qemu.qmp.early",
    "raw.qemu.qmp.post-start", "raw.qemu.qmp.pre-start", "raw.qemu.scriptlet", "raw.seccomp",
    "security.bpffs.delegate_attachs", "security.bpffs.delegate_cmds", "security.bpffs.delegate_maps",
    "security.bpffs.delegate_progs", "security.bpffs.path", "security.delegate_bpf.attach_types",
    "security.delegate_bpf.cmd_types", "security.delegate_bpf.map_types", "security.delegate_bpf.prog_types",
    "security.selinux.domain", "security.selinux.label_rootfs", "security.selinux.level", "security.selinux.type",
    "security.sev.session.data", "security.sev.session.dh", "security.syscalls.allow", "security.syscalls.blacklist",
    "security.syscalls.blacklist_compat", "security.syscalls.blacklist_default", "security.syscalls.deny",
    "security.syscalls.intercept.mount.allowed", "security.syscalls.intercept.mount.fuse",
    "security.syscalls.whitelist", "security.tags", "snapshots.expiry", "snapshots.expiry.manual", "snapshots.pattern",
    "snapshots.schedule", "ubuntu_pro.guest_attach", "user.network-config", "user.user-data", "user.vendor-data",
  ],
} as const;

// biome-ignore format: a list of names
export const DISK_KEYS = {
  boolean: [
    "attached", "dependent", "readonly", "recursive", "required", "shift",
  ],
  integer: [
    "boot.priority", "io.threads",
  ],
  size: [
    "size", "size.state",
  ],
  text: [
    "ceph.cluster_name", "ceph.user_name", "io.bus", "io.cache", "limits.max", "limits.max.burst",
    "limits.max.burst.length", "limits.read", "limits.read.burst", "limits.read.burst.length", "limits.write",
    "limits.write.burst", "limits.write.burst.length", "optional", "path", "pool", "propagation", "raw.mount.options",
    "source", "source.snapshot", "source.type", "wwn",
  ],
} as const;

// biome-ignore format: a list of names
export const GPU_KEYS = {
  integer: [
    "gid", "mig.ci", "mig.gi", "uid",
  ],
  text: [
    "blob.size", "gputype", "id", "mdev", "mig.uuid", "mode", "nvidia.clique", "pci", "productid", "vendorid",
  ],
} as const;

// biome-ignore format: a list of names
export const INFINIBAND_KEYS = {
  integer: [
    "mtu",
  ],
  text: [
    "hwaddr", "name", "nictype", "node_guid", "parent", "port_guid", "vlan",
  ],
} as const;

// biome-ignore format: a list of names
export const NIC_KEYS = {
  boolean: [
    "attached", "connected", "gvrp", "ipv4.neighbor_probe", "ipv6.neighbor_probe",
    "security.acls.default.egress.logged", "security.acls.default.ingress.logged", "security.port_isolation",
    "security.promiscuous", "security.trusted",
  ],
  integer: [
    "boot.priority", "ipv4.host_table", "ipv6.host_table", "limits.priority", "mtu", "queue.tx.length", "vlan",
  ],
  ipv4: [
    "ipv4.address",
  ],
  ipv6: [
    "ipv6.address",
  ],
  rate: [
    "limits.egress", "limits.ingress", "limits.max",
  ],
  text: [
    "acceleration", "acceleration.parent", "host_name", "hwaddr", "io.bus", "ipv4.address.external", "ipv4.gateway",
    "ipv4.host_address", "ipv4.host_tables", "ipv4.routes", "ipv4.routes.external", "ipv6.address.external",
    "ipv6.gateway", "ipv6.host_address", "ipv6.host_tables", "ipv6.routes", "ipv6.routes.external",
    "limits.egress.bucket", "limits.egress.burst", "limits.ingress.bucket", "limits.ingress.burst",
    "limits.max.bucket", "limits.max.burst", "maas.subnet.ipv4", "maas.subnet.ipv6", "mode", "name", "nested",
    "network", "nictype", "parent", "pci", "productid", "queue.discipline", "queue.discipline.attach", "security.acls",
    "security.acls.default.egress.action", "security.acls.default.ingress.action", "security.ipv4_filtering",
    "security.ipv6_filtering", "security.mac_filtering", "vendorid", "vlan.tagged", "vrf",
  ],
} as const;

// biome-ignore format: a list of names
export const PCI_KEYS = {
  boolean: [
    "firmware",
  ],
  text: [
    "address",
  ],
} as const;

// biome-ignore format: a list of names
export const PROXY_KEYS = {
  boolean: [
    "nat", "proxy_protocol",
  ],
  integer: [
    "gid", "security.gid", "security.uid", "uid",
  ],
  text: [
    "bind", "connect", "listen", "mode",
  ],
} as const;

// biome-ignore format: a list of names
export const TPM_KEYS = {
  text: [
    "path", "pathrm",
  ],
} as const;

// biome-ignore format: a list of names
export const UNIX_KEYS = {
  boolean: [
    "ownership.inherit", "required",
  ],
  integer: [
    "gid", "major", "minor", "uid",
  ],
  text: [
    "limits.read", "limits.write", "mode", "path", "pci", "productid", "source", "subsystem", "vendorid",
  ],
} as const;

// biome-ignore format: a list of names
export const USB_KEYS = {
  boolean: [
    "attached", "required",
  ],
  integer: [
    "busnum", "devnum", "gid", "uid",
  ],
  text: [
    "mode", "productid", "serial", "vendorid",
  ],
} as const;

// biome-ignore format: a list of names
export const NETWORK_KEYS = {
  boolean: [
    "bgp.ipv4.instances", "bgp.ipv6.instances", "bridge.multicast_relay", "bridge.multicast_snooping",
    "dns.include_hosts", "gvrp", "ipv4.dhcp", "ipv4.firewall", "ipv4.l3only", "ipv4.nat", "ipv4.routes.anycast",
    "ipv4.routing", "ipv6.dhcp", "ipv6.dhcp.stateful", "ipv6.firewall", "ipv6.l3only", "ipv6.nat", "ipv6.ra",
    "ipv6.routes.anycast", "ipv6.routing", "security.acls.default.egress.logged",
    "security.acls.default.ingress.logged",
  ],
  integer: [
    "bridge.mtu", "mtu", "vlan",
  ],
  subnet4: [
    "ipv4.address",
  ],
  subnet6: [
    "ipv6.address",
  ],
  text: [
    "acceleration.parent", "bgp.ipv4.nexthop", "bgp.ipv6.nexthop", "bridge.driver", "bridge.external_interfaces",
    "bridge.hwaddr", "bridge.mode", "dns.domain", "dns.mode", "dns.nameservers", "dns.search", "dns.zone.forward",
    "dns.zone.reverse.ipv4", "dns.zone.reverse.ipv6", "fan.overlay_subnet", "fan.type", "fan.underlay_subnet",
    "ipv4.dhcp.expiry", "ipv4.dhcp.gateway", "ipv4.dhcp.ranges", "ipv4.dhcp.routes", "ipv4.gateway",
    "ipv4.gateway.hwaddr", "ipv4.nat.address", "ipv4.nat.order", "ipv4.ovn.ranges", "ipv4.routes", "ipv6.dhcp.expiry",
    "ipv6.dhcp.ranges", "ipv6.gateway", "ipv6.gateway.hwaddr", "ipv6.nat.address", "ipv6.nat.order", "ipv6.ovn.ranges",
    "ipv6.routes", "maas.subnet.ipv4", "maas.subnet.ipv6", "network", "ovn.ingress_mode", "parent", "raw.dnsmasq",
    "security.acls", "security.acls.default.egress.action", "security.acls.default.ingress.action", "vlan.tagged",
  ],
} as const;

// biome-ignore format: a list of names
export const PROJECT_KEYS = {
  boolean: [
    "features.images", "features.networks", "features.networks.zones", "features.profiles", "features.storage.buckets",
    "features.storage.volumes", "images.auto_update_cached", "restricted",
  ],
  integer: [
    "images.auto_update_interval", "images.remote_cache_expiry", "limits.containers", "limits.cpu", "limits.instances",
    "limits.networks", "limits.processes", "limits.virtual-machines",
  ],
  size: [
    "limits.disk", "limits.memory",
  ],
  text: [
    "backups.compression_algorithm", "images.compression_algorithm", "images.default_architecture",
    "network.hwaddr_pattern", "replica.cluster", "restricted.backups", "restricted.cluster.groups",
    "restricted.cluster.target", "restricted.containers.interception", "restricted.containers.lowlevel",
    "restricted.containers.nesting", "restricted.containers.privilege", "restricted.devices.disk",
    "restricted.devices.disk.paths", "restricted.devices.gpu", "restricted.devices.infiniband",
    "restricted.devices.nic", "restricted.devices.pci", "restricted.devices.proxy", "restricted.devices.unix-block",
    "restricted.devices.unix-char", "restricted.devices.unix-hotplug", "restricted.devices.usb",
    "restricted.idmap.gid", "restricted.idmap.uid", "restricted.images.servers", "restricted.networks.access",
    "restricted.networks.integrations", "restricted.networks.subnets", "restricted.networks.uplinks",
    "restricted.networks.zones", "restricted.snapshots", "restricted.storage-pools.access",
    "restricted.virtual-machines.lowlevel", "restricted.virtual-machines.nesting",
  ],
} as const;

// biome-ignore format: a list of names
export const POOL_KEYS = {
  boolean: [
    "alletra.wsapi.verify", "ceph.osd.force_reuse", "ceph.rbd.clone_copy", "ceph.rbd.du", "cephfs.create_missing",
    "cephfs.fscache", "drbd.auto_add_quorum_tiebreaker", "lvm.use_thinpool", "lvm.vg.force_reuse",
    "powerflex.clone_copy", "powerflex.gateway.verify", "powerflex.snapshot_copy", "powerstore.gateway.verify",
    "pure.gateway.verify", "rsync.compression", "source.recover", "source.wipe", "truenas.allow_insecure",
    "truenas.clone_copy", "truenas.force_reuse", "zfs.export",
  ],
  integer: [
    "linstor.resource_group.place_count",
  ],
  size: [
    "lvm.metadata_size", "lvm.thinpool_metadata_size", "size",
  ],
  text: [
    "alletra.cpg", "alletra.mode", "alletra.target", "alletra.user.name", "alletra.user.password", "alletra.wsapi",
    "block.type", "btrfs.create_options", "btrfs.mount_options", "ceph.cluster_name", "ceph.osd.data_pool_name",
    "ceph.osd.pg_name", "ceph.osd.pg_num", "ceph.osd.pool_name", "ceph.osd.pool_size", "ceph.rbd.backend",
    "ceph.rbd.features", "ceph.user.name", "cephfs.cluster_name", "cephfs.data_pool", "cephfs.meta_pool",
    "cephfs.osd_pg_num", "cephfs.osd_pool_size", "cephfs.path", "cephfs.user.name", "cephobject.bucket.name_prefix",
    "cephobject.bucket_name_prefix", "cephobject.cluster_name", "cephobject.radosgw.endpoint",
    "cephobject.radosgw.endpoint_cert", "cephobject.radosgw.endpoint_cert_file", "cephobject.user.name",
    "drbd.auto_diskful", "drbd.on_no_quorum", "linstor.resource_group.name", "linstor.resource_group.storage_pool",
    "linstor.volume.prefix", "lvm.thinpool_name", "lvm.vg_name", "powerflex.domain", "powerflex.gateway",
    "powerflex.mode", "powerflex.pool", "powerflex.sdt", "powerflex.user.name", "powerflex.user.password",
    "powerstore.gateway", "powerstore.mode", "powerstore.target", "powerstore.user.name", "powerstore.user.password",
    "pure.api.token", "pure.gateway", "pure.mode", "pure.target", "rsync.bwlimit", "source", "truenas.api_key",
    "truenas.config", "truenas.dataset", "truenas.host", "truenas.initiator", "truenas.portal", "volume.size",
    "zfs.clone_copy", "zfs.pool_name",
  ],
} as const;

// biome-ignore format: a list of names
export const VOLUME_KEYS = {
  boolean: [
    "drbd.auto_add_quorum_tiebreaker", "linstor.remove_snapshots", "lvmcluster.remove_snapshots", "security.shared",
    "security.shifted", "security.unmapped", "truenas.remove_snapshots", "truenas.use_refquota", "zfs.block_mode",
    "zfs.delegate", "zfs.promote", "zfs.remove_snapshots", "zfs.reserve_space", "zfs.use_refquota",
  ],
  integer: [
    "initial.gid", "initial.uid",
  ],
  size: [
    "lvm.stripes.size", "size",
  ],
  text: [
    "block.create_options", "block.filesystem", "block.mount_options", "block.type", "btrfs.compression", "dependent",
    "drbd.auto_diskful", "drbd.on_no_quorum", "initial.mode", "lvm.stripes", "snapshots.expiry",
    "snapshots.expiry.manual", "snapshots.pattern", "snapshots.schedule", "truenas.blocksize", "zfs.blocksize",
  ],
} as const;

// biome-ignore format: a list of names
export const ZONE_KEYS = {
  boolean: [
    "network.nat",
  ],
  text: [
    "dns.contact", "dns.nameservers",
  ],
} as const;

// biome-ignore format: a list of names
export const FORWARD_KEYS = {
  text: [
    "target_address",
  ],
} as const;

// biome-ignore format: a list of names
export const LOAD_BALANCER_KEYS = {
  boolean: [
    "healthcheck",
  ],
  integer: [
    "healthcheck.failure_count", "healthcheck.interval", "healthcheck.success_count", "healthcheck.timeout",
  ],
} as const;

/** The keys of any family in which `*` stands for a name that the user chooses. */
export const KEY_PATTERNS = [
  "bgp.peers.*.address",
  "bgp.peers.*.asn",
  "bgp.peers.*.holdtime",
  "bgp.peers.*.interface",
  "bgp.peers.*.password",
  "cloud-init.ssh-keys.*",
  "environment.*",
  "image.*",
  "initial.*",
  "initial.nvram-binary.*.*",
  "initial.nvram.*.*",
  "limits.disk.pool.*",
  "limits.kernel.*",
  "limits.networks.uplink_ips.ipv4.*",
  "limits.networks.uplink_ips.ipv6.*",
  "linstor.raw.*",
  "linux.sysctl.*",
  "logging.*.lifecycle.projects",
  "logging.*.lifecycle.types",
  "logging.*.logging.level",
  "logging.*.target.address",
  "logging.*.target.ca_cert",
  "logging.*.target.facility",
  "logging.*.target.instance",
  "logging.*.target.labels",
  "logging.*.target.password",
  "logging.*.target.retry",
  "logging.*.target.type",
  "logging.*.target.username",
  "logging.*.types",
  "peers.*.address",
  "peers.*.key",
  "smbios11.*",
  "storage.project.*",
  "storage.project.*.backups_volume",
  "storage.project.*.images_volume",
  "systemd.credential-binary.*",
  "systemd.credential.*",
  "tunnel.*.group",
  "tunnel.*.id",
  "tunnel.*.interface",
  "tunnel.*.local",
  "tunnel.*.port",
  "tunnel.*.protocol",
  "tunnel.*.remote",
  "tunnel.*.ttl",
  "user.*",
  "volatile.*",
];

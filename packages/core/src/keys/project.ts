// The names and types of the keys that LXD or Incus knows.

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
  size: ["limits.disk", "limits.memory"],
  text: [
    "backups.compression_algorithm", "images.compression_algorithm", "images.default_architecture",
    "network.hwaddr_pattern", "replica.cluster", "restricted.backups", "restricted.cluster.groups",
    "restricted.cluster.target", "restricted.containers.interception", "restricted.containers.lowlevel",
    "restricted.containers.nesting", "restricted.containers.privilege", "restricted.devices.disk",
    "restricted.devices.disk.paths", "restricted.devices.gpu", "restricted.devices.infiniband",
    "restricted.devices.nic", "restricted.devices.pci", "restricted.devices.proxy", "restricted.devices.unix-block",
    "restricted.devices.unix-char", "restricted.devices.unix-hotplug", "restricted.devices.usb", "restricted.idmap.gid",
    "restricted.idmap.uid", "restricted.images.servers", "restricted.networks.access",
    "restricted.networks.integrations", "restricted.networks.subnets", "restricted.networks.uplinks",
    "restricted.networks.zones", "restricted.snapshots", "restricted.storage-pools.access",
    "restricted.virtual-machines.lowlevel", "restricted.virtual-machines.nesting",
  ],
} as const;

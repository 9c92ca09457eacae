// The names and types of the keys that LXD or Incus knows.

// biome-ignore format: a list of names
export const DISK_KEYS = {
  boolean: ["attached", "dependent", "readonly", "recursive", "required", "shift"],
  integer: ["boot.priority", "io.threads"],
  size: ["size", "size.state"],
  text: [
    "ceph.cluster_name", "ceph.user_name", "io.bus", "io.cache", "limits.max", "limits.max.burst",
    "limits.max.burst.length", "limits.read", "limits.read.burst", "limits.read.burst.length", "limits.write",
    "limits.write.burst", "limits.write.burst.length", "path", "pool", "propagation", "raw.mount.options", "source",
    "source.snapshot", "source.type", "wwn",
  ],
} as const;

// biome-ignore format: a list of names
export const GPU_KEYS = {
  integer: ["gid", "mig.ci", "mig.gi", "uid"],
  text: ["blob.size", "gputype", "id", "mdev", "mig.uuid", "mode", "pci", "productid", "vendorid"],
} as const;

// biome-ignore format: a list of names
export const INFINIBAND_KEYS = {
  integer: ["mtu"],
  text: ["hwaddr", "name", "nictype", "node_guid", "parent", "port_guid", "vlan"],
} as const;

// biome-ignore format: a list of names
export const NIC_KEYS = {
  boolean: [
    "attached", "connected", "gvrp", "ipv4.neighbor_probe", "ipv6.neighbor_probe",
    "security.acls.default.egress.logged", "security.acls.default.ingress.logged", "security.ipv4_filtering",
    "security.ipv6_filtering", "security.mac_filtering", "security.port_isolation", "security.promiscuous",
    "security.trusted",
  ],
  integer: [
    "boot.priority", "ipv4.host_table", "ipv6.host_table", "limits.priority", "mtu", "queue.tx.length", "vlan",
  ],
  ipv4: ["ipv4.address"],
  ipv6: ["ipv6.address"],
  rate: ["limits.egress", "limits.ingress", "limits.max"],
  text: [
    "acceleration", "acceleration.parent", "host_name", "hwaddr", "io.bus", "ipv4.address.external",
    "ipv4.gateway", "ipv4.host_address", "ipv4.host_tables", "ipv4.routes", "ipv4.routes.external",
    "ipv6.address.external", "ipv6.gateway", "ipv6.host_address", "ipv6.host_tables", "ipv6.routes",
    "ipv6.routes.external", "maas.subnet.ipv4", "maas.subnet.ipv6", "mode", "name", "nested", "network", "nictype",
    "parent", "pci", "productid", "security.acls", "security.acls.default.egress.action",
    "security.acls.default.ingress.action", "vendorid", "vlan.tagged", "vrf",
  ],
} as const;

// biome-ignore format: a list of names
export const PCI_KEYS = {
  boolean: ["firmware"],
  text: ["address"],
} as const;

// biome-ignore format: a list of names
export const PROXY_KEYS = {
  boolean: ["nat", "proxy_protocol"],
  integer: ["gid", "security.gid", "security.uid", "uid"],
  text: ["bind", "connect", "listen", "mode"],
} as const;

// biome-ignore format: a list of names
export const TPM_KEYS = {
  text: ["path", "pathrm"],
} as const;

// biome-ignore format: a list of names
export const UNIX_KEYS = {
  boolean: ["ownership.inherit", "required"],
  integer: ["busnum", "devnum", "gid", "major", "minor", "uid"],
  text: [
    "limits.read", "limits.write", "mode", "path", "pci", "productid", "serial", "source", "subsystem", "vendorid",
  ],
} as const;

// biome-ignore format: a list of names
export const USB_KEYS = {
  boolean: ["attached", "required"],
  integer: ["busnum", "devnum", "gid", "uid"],
  text: ["mode", "productid", "serial", "vendorid"],
} as const;

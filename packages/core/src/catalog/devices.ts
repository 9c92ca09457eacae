import type { KeyProperties } from "./properties.js";

// The typed properties of the devices that instances and profiles have.

export const NIC: KeyProperties = {
  network: { key: "network", refersTo: "network" },
  nictype: { key: "nictype" },
  parent: { key: "parent", refersTo: "network" },
  name: { key: "name" },
  hwaddr: { key: "hwaddr" },
  ipv4Address: { key: "ipv4.address" },
  ipv6Address: { key: "ipv6.address" },
  vlan: { key: "vlan", type: "number" },
  acls: { key: "security.acls", refersTo: "network-acl", list: true },
};

export const PROXY: KeyProperties = {
  listen: { key: "listen", required: true },
  connect: { key: "connect", required: true },
  bind: { key: "bind", oneOf: ["host", "instance"] },
  nat: { key: "nat", type: "flag" },
};

export const ROOT_DISK: KeyProperties = {
  pool: { key: "pool", refersTo: "storage-pool", required: true },
  size: { key: "size", type: "size" },
};

/** A mount also has `volume` and `pool`, which together set the keys `source` and `pool`. */
export const MOUNT: KeyProperties = {
  source: { key: "source" },
  path: { key: "path" },
  readonly: { key: "readonly", type: "flag" },
  shift: { key: "shift", type: "flag" },
};

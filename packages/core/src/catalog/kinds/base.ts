import type { KindFacts } from "../facts.js";
import { INSTANCE_KEYS, NETWORK_KEYS, POOL_KEYS, PROJECT_KEYS, VOLUME_DEFAULTS, VOLUME_KEYS } from "../known-keys.js";
import { HOST_NAME, PROJECT_NAME, SINGLE_WORD } from "../names.js";
import type { GroupProperty, KeyProperties, Properties } from "../properties.js";

export const IN_NETWORKS = { scope: "project", feature: "features.networks" } as const;
export const IN_VOLUMES = { scope: "project", feature: "features.storage.volumes", inPool: true } as const;

const PROJECT: Properties = {
  features: {
    prefix: "features.",
    properties: {
      images: { key: "images", type: "flag" },
      profiles: { key: "profiles", type: "flag" },
      storageVolumes: { key: "storage.volumes", type: "flag" },
      storageBuckets: { key: "storage.buckets", type: "flag" },
      networks: { key: "networks", type: "flag" },
      networkZones: { key: "networks.zones", type: "flag" },
    },
  },
  limits: {
    prefix: "limits.",
    properties: {
      instances: { key: "instances", type: "number" },
      containers: { key: "containers", type: "number" },
      virtualMachines: { key: "virtual-machines", type: "number" },
      networks: { key: "networks", type: "number" },
      cpu: { key: "cpu", type: "number" },
      memory: { key: "memory", type: "size" },
      disk: { key: "disk", type: "size" },
      processes: { key: "processes", type: "number" },
    },
  },
  restricted: { key: "restricted", type: "flag" },
};

const IP_SETTINGS: Omit<GroupProperty, "prefix"> = {
  shorthand: { key: "address", oneOf: ["auto", "none"], serverDefault: "auto" },
  properties: {
    address: { key: "address" },
    nat: { key: "nat", type: "flag" },
    dhcp: { key: "dhcp", type: "flag" },
    dhcpRanges: { key: "dhcp.ranges", list: true },
    routes: { key: "routes", list: true },
    gateway: { key: "gateway" },
    ovnRanges: { key: "ovn.ranges", list: true },
  },
};

const TUNNEL: KeyProperties = {
  protocol: { key: "protocol", oneOf: ["vxlan", "gre"], required: true },
  local: { key: "local" },
  remote: { key: "remote" },
  id: { key: "id", type: "number" },
  port: { key: "port", type: "number" },
  group: { key: "group" },
  interface: { key: "interface" },
  ttl: { key: "ttl", type: "number" },
};

export const TUNNELS: GroupProperty = { prefix: "tunnel.", byName: true, properties: TUNNEL };

const NETWORK: Properties = {
  type: { field: "type", type: "fixedText", serverDefault: "bridge" },
  uplink: { key: "network", refersTo: "network", inDefaultProject: true },
  parent: { key: "parent", refersTo: "network", inDefaultProject: true },
  vlan: { key: "vlan", type: "number" },
  ipv4: { prefix: "ipv4.", ...IP_SETTINGS },
  ipv6: { prefix: "ipv6.", ...IP_SETTINGS },
  dnsDomain: { key: "dns.domain" },
  acls: { key: "security.acls", refersTo: "network-acl", list: true },
  tunnels: TUNNELS,
};

/** What both instances and profiles have, besides devices. */
const INSTANCE_SETTINGS: Properties = {
  privileged: { key: "security.privileged", type: "flag" },
  limits: {
    prefix: "limits.",
    properties: {
      cpu: { key: "cpu", type: "numberOrText" },
      cpuAllowance: { key: "cpu.allowance" },
      memory: { key: "memory", type: "size" },
      processes: { key: "processes", type: "number" },
    },
  },
  environment: { prefix: "environment." },
};

/** The kinds that every server has, and that the other kinds live in. */
export const BASE_KINDS = [
  {
    name: "project",
    requestFields: ["network", "storage"],
    noun: "project",
    construct: "Project",
    scope: "server",
    collection: "projects",
    movable: ["name"],
    names: PROJECT_NAME,
    keys: [PROJECT_KEYS],
    keyFamily: "project",
    properties: PROJECT,
  },
  {
    name: "storage-pool",
    noun: "storage pool",
    construct: "StoragePool",
    scope: "server",
    collection: "storage-pools",
    fields: ["driver"],
    holdsData: true,
    names: SINGLE_WORD,
    keys: [POOL_KEYS, VOLUME_DEFAULTS],
    keyFamily: "pool",
    properties: {
      driver: { field: "driver", type: "fixedText", required: true },
      source: { key: "source" },
      size: { key: "size", type: "size" },
    },
  },
  {
    ...IN_NETWORKS,
    name: "network",
    noun: "network",
    construct: "Network",
    collection: "networks",
    fields: ["type"],
    allProjectsExtension: "networks_all_projects",
    movable: ["name"],
    names: SINGLE_WORD,
    keys: [NETWORK_KEYS],
    keyFamily: "network",
    properties: NETWORK,
  },
  {
    ...IN_VOLUMES,
    name: "volume",
    otherFields: ["type"],
    requestFields: ["source", "restore"],
    noun: "volume",
    construct: "Volume",
    perMember: true,
    collection: "volumes/custom",
    fields: ["content_type"],
    allProjectsExtension: "storage_volumes_all_projects",
    movable: ["name", "pool", "project"],
    holdsData: true,
    keys: [VOLUME_KEYS],
    keyFamily: "volume",
    properties: {
      size: { key: "size", type: "size" },
      contentType: { field: "content_type", oneOf: ["filesystem", "block"], serverDefault: "filesystem" },
    },
  },
  {
    name: "profile",
    otherFields: ["devices"],
    noun: "profile",
    construct: "Profile",
    scope: "project",
    feature: "features.profiles",
    collection: "profiles",
    allProjectsExtension: "profiles_all_projects",
    movable: ["name"],
    storesAsGiven: true,
    keys: [INSTANCE_KEYS],
    keyFamily: "instance",
    properties: INSTANCE_SETTINGS,
  },
  {
    name: "instance",
    otherFields: ["devices", "architecture"],
    requestFields: [
      "instance_type",
      "source",
      "start",
      "stateful",
      "restore",
      "restore_disk_volumes_mode",
      "disk_only",
    ],
    noun: "container",
    construct: "Container",
    scope: "project",
    collection: "instances",
    fields: ["type", "profiles", "ephemeral"],
    allProjectsExtension: "instance_all_projects",
    movable: ["name", "project"],
    holdsData: true,
    names: HOST_NAME,
    keys: [INSTANCE_KEYS],
    keyFamily: "instance",
    properties: {
      profiles: { field: "profiles", refersTo: "profile", list: true },
      ephemeral: { field: "ephemeral", type: "flag" },
      ...INSTANCE_SETTINGS,
    },
  },
] as const satisfies readonly KindFacts[];

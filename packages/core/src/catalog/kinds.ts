import type { KindFacts } from "./facts.js";

const NETWORKING = { scope: "project", feature: "features.networks" } as const;
const ON_NETWORK = { ...NETWORKING, parentKind: "network", storesAsGiven: true } as const;
const ZONES = {
  scope: "project",
  feature: "features.networks.zones",
  formerFeature: { key: "features.networks", until: "projects_networks_zones" },
  storesAsGiven: true,
} as const;
const VOLUMES = { scope: "project", feature: "features.storage.volumes", inPool: true } as const;
const BUCKETS = {
  scope: "project",
  feature: "features.storage.buckets",
  inPool: true,
  extensions: ["storage_buckets"],
} as const;
// A parent's config cannot hold a snapshot's marker: it is copied with the parent, and rolled back by a restore.
const SNAPSHOT = {
  noun: "snapshot",
  collection: "snapshots",
  markerHost: "ledger",
  holdsData: true,
  movable: ["name"],
} as const;
const AUTH = {
  scope: "server",
  markerHost: "ledger",
  extensions: ["access_management"],
  storesAsGiven: true,
} as const;
const IN_GUEST = { scope: "project", parentKind: "instance", markerHost: "parent" } as const;

const KINDS = [
  { name: "project", noun: "project", scope: "server", collection: "projects", movable: ["name"] },
  {
    name: "storage-pool",
    noun: "storage pool",
    scope: "server",
    collection: "storage-pools",
    fields: ["driver"],
    holdsData: true,
  },
  {
    ...NETWORKING,
    name: "network",
    noun: "network",
    collection: "networks",
    fields: ["type"],
    allProjectsExtension: "networks_all_projects",
    movable: ["name"],
  },
  {
    ...VOLUMES,
    name: "volume",
    noun: "volume",
    collection: "volumes/custom",
    fields: ["content_type"],
    allProjectsExtension: "storage_volumes_all_projects",
    movable: ["name", "pool"],
    holdsData: true,
  },
  {
    name: "profile",
    noun: "profile",
    scope: "project",
    feature: "features.profiles",
    collection: "profiles",
    allProjectsExtension: "profiles_all_projects",
    movable: ["name"],
    storesAsGiven: true,
  },
  {
    name: "instance",
    noun: "container",
    scope: "project",
    collection: "instances",
    fields: ["type", "profiles", "ephemeral"],
    allProjectsExtension: "instance_all_projects",
    movable: ["name"],
    holdsData: true,
  },
  {
    ...NETWORKING,
    name: "network-address-set",
    noun: "address set",
    collection: "network-address-sets",
    fields: ["addresses"],
    extensions: ["network_address_set"],
    allProjectsExtension: "network_address_set",
    movable: ["name"],
    storesAsGiven: true,
  },
  {
    ...NETWORKING,
    name: "network-acl",
    noun: "ACL",
    collection: "network-acls",
    fields: ["ingress", "egress"],
    extensions: ["network_acl"],
    allProjectsExtension: "network_acls_all_projects",
    movable: ["name"],
    storesAsGiven: true,
  },
  {
    name: "network-integration",
    noun: "network integration",
    scope: "server",
    collection: "network-integrations",
    fields: ["type"],
    extensions: ["network_integrations"],
    movable: ["name"],
    storesAsGiven: true,
  },
  {
    ...ON_NETWORK,
    name: "network-forward",
    noun: "forward",
    collection: "forwards",
    nameField: "listen_address",
    fields: ["ports"],
    extensions: ["network_forward"],
  },
  {
    ...ON_NETWORK,
    name: "network-load-balancer",
    noun: "load balancer",
    collection: "load-balancers",
    nameField: "listen_address",
    fields: ["backends", "ports"],
    extensions: ["network_load_balancer"],
  },
  {
    ...ON_NETWORK,
    name: "network-peer",
    noun: "peer",
    collection: "peers",
    fields: ["type", "target_project", "target_network", "target_integration"],
    extensions: ["network_peer"],
  },
  {
    ...ZONES,
    name: "network-zone",
    noun: "zone",
    namedServerWide: true,
    collection: "network-zones",
    extensions: ["network_dns"],
    allProjectsExtension: "network_zones_all_projects",
  },
  {
    ...ZONES,
    name: "network-zone-record",
    noun: "record",
    parentKind: "network-zone",
    collection: "records",
    fields: ["entries"],
    extensions: ["network_dns_records"],
  },
  {
    name: "image",
    noun: "image",
    scope: "project",
    feature: "features.images",
    collection: "images",
    nameField: "fingerprint",
    fields: ["aliases", "public", "auto_update"],
    movable: ["name"],
    markerHost: "ledger",
  },
  { ...SNAPSHOT, name: "instance-snapshot", scope: "project", parentKind: "instance" },
  { ...SNAPSHOT, ...VOLUMES, name: "volume-snapshot", parentKind: "volume" },
  {
    ...BUCKETS,
    name: "storage-bucket",
    noun: "bucket",
    collection: "buckets",
    allProjectsExtension: "storage_buckets_all_projects",
    holdsData: true,
  },
  {
    ...BUCKETS,
    name: "storage-bucket-key",
    noun: "bucket key",
    parentKind: "storage-bucket",
    collection: "keys",
    fields: ["role", "access-key", "secret-key"],
    markerHost: "parent",
  },
  { name: "server-config", noun: "server config", scope: "server", markerHost: "ledger" },
  {
    name: "certificate",
    noun: "trusted certificate",
    scope: "server",
    collection: "certificates",
    nameField: "fingerprint",
    fields: ["name", "type", "restricted", "projects"],
    movable: ["name"],
    storesAsGiven: true,
    markerHost: "ledger",
  },
  {
    name: "cluster-group",
    noun: "cluster group",
    scope: "server",
    collection: "cluster/groups",
    fields: ["members"],
    extensions: ["clustering_groups"],
    movable: ["name"],
    markerHost: "ledger",
  },
  {
    ...AUTH,
    name: "auth-group",
    noun: "auth group",
    collection: "auth/groups",
    fields: ["permissions"],
    movable: ["name"],
  },
  {
    ...AUTH,
    name: "auth-identity",
    noun: "identity",
    collection: "auth/identities",
    fields: ["groups", "tls_certificate"],
  },
  {
    ...AUTH,
    name: "identity-provider-group",
    noun: "identity provider group",
    collection: "auth/identity-provider-groups",
    fields: ["groups"],
    movable: ["name"],
  },
  { ...IN_GUEST, name: "guest-directory", noun: "directory", fields: ["mode", "uid", "gid"] },
  { ...IN_GUEST, name: "guest-file", noun: "file", fields: ["content", "asset", "size", "mode", "uid", "gid"] },
  {
    ...IN_GUEST,
    name: "guest-command",
    noun: "command",
    fields: ["command", "values", "cwd", "uid", "gid", "timeout"],
    movable: ["name"],
  },
] as const satisfies readonly KindFacts[];

export type KindName = (typeof KINDS)[number]["name"];

/** The name of a top-level field of any kind. */
export type TopLevelField = Extract<(typeof KINDS)[number], { fields: unknown }>["fields"][number];

/** The facts of every kind, each after those that it can live in. */
export const CATALOG = Object.fromEntries(KINDS.map((facts): [string, KindFacts] => [facts.name, facts])) as Readonly<
  Record<KindName, KindFacts<TopLevelField>>
>;

import type { KindFacts } from "../facts.js";
import { FORWARD_KEYS, LOAD_BALANCER_KEYS, ZONE_KEYS } from "../known-keys.js";
import { HOST_NAME, PEER_NAME, SINGLE_WORD } from "../names.js";
import type { FieldProperties, KeyProperties } from "../properties.js";
import { IN_NETWORKS } from "./base.js";

const ON_NETWORK = { ...IN_NETWORKS, parentKind: "network", parentProperty: "network", storesAsGiven: true } as const;
const ZONES = {
  scope: "project",
  feature: "features.networks.zones",
  formerFeature: { key: "features.networks", until: "projects_networks_zones" },
  storesAsGiven: true,
} as const;

export const ACL_RULE = {
  action: { field: "action", oneOf: ["allow", "allow-stateless", "reject", "drop"], required: true },
  source: { field: "source", type: "subjects", isCondition: true },
  destination: { field: "destination", type: "subjects", isCondition: true },
  protocol: { field: "protocol", oneOf: ["tcp", "udp", "icmp4", "icmp6"], isCondition: true },
  sourcePort: { field: "source_port", type: "ports", isCondition: true },
  destinationPort: { field: "destination_port", type: "ports", isCondition: true },
  icmpType: { field: "icmp_type", type: "byte", isCondition: true },
  icmpCode: { field: "icmp_code", type: "byte", isCondition: true },
  description: { field: "description" },
  state: { field: "state", oneOf: ["enabled", "disabled", "logged"], default: "enabled" },
} as const satisfies FieldProperties;

export const LISTENER_PORT = {
  listenPort: { field: "listen_port", type: "ports", required: true },
  protocol: { field: "protocol", oneOf: ["tcp", "udp"], default: "tcp" },
} as const satisfies FieldProperties;

const TARGET = {
  targetAddress: { field: "target_address", required: true },
  targetPort: { field: "target_port", type: "ports" },
} as const satisfies FieldProperties;

export const FORWARD_PORT = {
  ...LISTENER_PORT,
  ...TARGET,
  snat: { field: "snat", type: "flag" },
  description: { field: "description" },
} as const satisfies FieldProperties;

export const BACKEND = {
  name: { field: "name", type: "fixedText", required: true },
  ...TARGET,
  description: { field: "description" },
} as const satisfies FieldProperties;

export const LOAD_BALANCER_PORT = {
  ...LISTENER_PORT,
  targetBackend: { field: "target_backend", type: "fixedText", list: true },
  description: { field: "description" },
} as const satisfies FieldProperties;

export const PEER = {
  targetNetwork: { field: "target_network", refersTo: "network" },
  targetProject: { field: "target_project", refersTo: "project" },
  targetIntegration: { field: "target_integration", refersTo: "network-integration" },
} as const satisfies FieldProperties;

const RECORD_ENTRY: FieldProperties = {
  type: { field: "type", type: "fixedText", required: true },
  value: { field: "value", required: true },
  ttl: { field: "ttl", type: "seconds" },
};

const INTEGRATION = {
  northboundConnection: { key: "ovn.northbound_connection" },
  southboundConnection: { key: "ovn.southbound_connection" },
  caCert: { key: "ovn.ca_cert" },
  clientCert: { key: "ovn.client_cert" },
  clientKey: { key: "ovn.client_key" },
  transitPattern: { key: "ovn.transit.pattern" },
} as const satisfies KeyProperties;

export const INTEGRATION_KEYS = { text: Object.values(INTEGRATION).map(({ key }) => key) };

export const NETWORKING_KINDS = [
  {
    ...IN_NETWORKS,
    name: "network-address-set",
    noun: "address set",
    construct: "NetworkAddressSet",
    collection: "network-address-sets",
    fields: ["addresses"],
    extensions: ["network_address_set"],
    allProjectsExtension: "network_address_set",
    movable: ["name"],
    storesAsGiven: true,
    names: HOST_NAME,
    properties: { addresses: { field: "addresses", list: true } },
  },
  {
    ...IN_NETWORKS,
    name: "network-acl",
    noun: "ACL",
    construct: "NetworkAcl",
    collection: "network-acls",
    fields: ["ingress", "egress"],
    extensions: ["network_acl"],
    allProjectsExtension: "network_acls_all_projects",
    movable: ["name"],
    storesAsGiven: true,
    names: HOST_NAME,
    properties: { ingress: { field: "ingress", entries: ACL_RULE }, egress: { field: "egress", entries: ACL_RULE } },
  },
  {
    name: "network-integration",
    noun: "network integration",
    construct: "NetworkIntegration",
    scope: "server",
    collection: "network-integrations",
    fields: ["type"],
    extensions: ["network_integrations"],
    movable: ["name"],
    storesAsGiven: true,
    names: SINGLE_WORD,
    keys: [INTEGRATION_KEYS],
    keyFamily: "integration",
    properties: { type: { field: "type", type: "fixedText", default: "ovn" }, ...INTEGRATION },
  },
  {
    ...ON_NETWORK,
    name: "network-forward",
    noun: "forward",
    construct: "NetworkForward",
    collection: "forwards",
    nameField: "listen_address",
    fields: ["ports"],
    extensions: ["network_forward"],
    perMember: true,
    nameProperty: "listenAddress",
    keys: [FORWARD_KEYS],
    keyFamily: "forward",
    properties: { targetAddress: { key: "target_address" }, ports: { field: "ports", entries: FORWARD_PORT } },
  },
  {
    ...ON_NETWORK,
    name: "network-load-balancer",
    noun: "load balancer",
    construct: "NetworkLoadBalancer",
    collection: "load-balancers",
    nameField: "listen_address",
    fields: ["backends", "ports"],
    extensions: ["network_load_balancer"],
    nameProperty: "listenAddress",
    keys: [LOAD_BALANCER_KEYS],
    keyFamily: "load-balancer",
    properties: {
      backends: { field: "backends", entries: BACKEND },
      ports: { field: "ports", entries: LOAD_BALANCER_PORT },
    },
  },
  {
    ...ON_NETWORK,
    name: "network-peer",
    noun: "peer",
    construct: "NetworkPeer",
    collection: "peers",
    fields: ["type", "target_project", "target_network", "target_integration"],
    extensions: ["network_peer"],
    names: PEER_NAME,
    properties: PEER,
  },
  {
    ...ZONES,
    name: "network-zone",
    noun: "zone",
    construct: "NetworkZone",
    namedServerWide: true,
    collection: "network-zones",
    extensions: ["network_dns"],
    allProjectsExtension: "network_zones_all_projects",
    names: SINGLE_WORD,
    keys: [ZONE_KEYS],
    keyFamily: "zone",
    properties: {
      nameservers: { key: "dns.nameservers", list: true },
      nat: { key: "network.nat", type: "flag" },
      peers: { prefix: "peers.", byName: true, properties: { address: { key: "address" }, key: { key: "key" } } },
    },
  },
  {
    ...ZONES,
    name: "network-zone-record",
    noun: "record",
    construct: "NetworkZoneRecord",
    parentKind: "network-zone",
    collection: "records",
    fields: ["entries"],
    extensions: ["network_dns_records"],
    parentProperty: "zone",
    names: SINGLE_WORD,
    properties: { entries: { field: "entries", entries: RECORD_ENTRY } },
  },
] as const satisfies readonly KindFacts[];

import type { KindFacts } from "../facts.js";
import { AUTH_GROUP_NAME, CLUSTER_GROUP_NAME, NOT_EMPTY } from "../names.js";
import type { FieldProperties, FieldProperty } from "../properties.js";

const AUTH = {
  scope: "server",
  markerHost: "ledger",
  extensions: ["access_management"],
  storesAsGiven: true,
} as const;

const GROUPS: FieldProperty = { field: "groups", refersTo: "auth-group", list: true, unordered: true };

/** The construct takes `type` and `url` inside `on`. */
export const PERMISSION = {
  type: { field: "entity_type" },
  url: { field: "url" },
  entitlement: { field: "entitlement" },
} as const satisfies FieldProperties;

export const SERVER_KINDS = [
  { name: "server-config", noun: "server config", construct: "ServerConfig", scope: "server", markerHost: "ledger" },
  {
    name: "certificate",
    otherFields: ["certificate"],
    requestFields: ["password", "token", "trust_token"],
    noun: "trusted certificate",
    construct: "TrustedCertificate",
    scope: "server",
    collection: "certificates",
    nameField: "fingerprint",
    fields: ["name", "type", "restricted", "projects"],
    movable: ["name"],
    storesAsGiven: true,
    markerHost: "ledger",
    properties: {
      type: { field: "type", oneOf: ["client", "metrics"], default: "client" },
      projects: { field: "projects", refersTo: "project", list: true, unordered: true },
    },
  },
  {
    name: "cluster-group",
    noun: "cluster group",
    construct: "ClusterGroup",
    scope: "server",
    collection: "cluster/groups",
    fields: ["members"],
    extensions: ["clustering_groups"],
    movable: ["name"],
    markerHost: "ledger",
    names: CLUSTER_GROUP_NAME,
    properties: { members: { field: "members", type: "fixedText", list: true, unordered: true } },
  },
  {
    ...AUTH,
    name: "auth-group",
    noun: "auth group",
    construct: "AuthGroup",
    collection: "auth/groups",
    fields: ["permissions"],
    movable: ["name"],
    names: AUTH_GROUP_NAME,
    properties: { permissions: { field: "permissions", entries: PERMISSION } },
  },
  {
    ...AUTH,
    name: "auth-identity",
    noun: "identity",
    construct: "AuthIdentity",
    collection: "auth/identities",
    fields: ["groups", "tls_certificate"],
    properties: { groups: GROUPS, certificate: { field: "tls_certificate", type: "fixedText" } },
  },
  {
    ...AUTH,
    name: "identity-provider-group",
    noun: "identity provider group",
    construct: "IdentityProviderGroup",
    collection: "auth/identity-provider-groups",
    fields: ["groups"],
    movable: ["name"],
    properties: { groups: { ...GROUPS, required: true } },
  },
  {
    // The collection stands in the place of a parent.
    name: "api-resource",
    noun: "API resource",
    construct: "ApiResource",
    scope: "project",
    markerHost: "ledger",
    hasOpenFields: true,
    names: NOT_EMPTY,
  },
] as const satisfies readonly KindFacts[];

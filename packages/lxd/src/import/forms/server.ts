import { DEFAULT_FEATURES } from "@lxdcdk/core/catalog";
import { HIDDEN, isMemberKey, serverConfig as serverConfigKind } from "../../kinds/server/server-config.js";
import { configField, textAt } from "../../model/fields.js";
import { listMembers } from "../../provider/cluster/members.js";
import { isBuiltIn } from "../../provider/kind.js";
import { defaults, type Form } from "../form.js";
import { asFlag, asNumber, asText } from "../keys.js";
import type { Props } from "../syntax.js";

const FEATURES = {
  images: ["images", asFlag],
  profiles: ["profiles", asFlag],
  storageVolumes: ["storage.volumes", asFlag],
  storageBuckets: ["storage.buckets", asFlag],
  networks: ["networks", asFlag],
  networkZones: ["networks.zones", asFlag],
} as const;

const LIMITS = {
  instances: ["instances", asNumber],
  containers: ["containers", asNumber],
  virtualMachines: ["virtual-machines", asNumber],
  networks: ["networks", asNumber],
  cpu: ["cpu", asNumber],
  memory: "memory",
  disk: "disk",
  processes: ["processes", asNumber],
} as const;

export const project: Form = {
  construct: "Project",
  isUnsaid: (label, value, { kind, address }) =>
    isBuiltIn(kind, address) ? label.startsWith("features.") : DEFAULT_FEATURES.includes(label) && value === "true",
  props({ config, resource: { before, graph } }) {
    const hasBuckets = graph.server.extensions.has("storage_buckets");
    // A feature that was unset is off. `false` would be a write, and saying nothing would mean on.
    const unset = DEFAULT_FEATURES.filter(
      (key) => !before?.has(configField(key)) && (hasBuckets || !key.endsWith("buckets")),
    );
    return {
      features: config.mapped(FEATURES, "features."),
      limits: config.mapped(LIMITS, "limits."),
      restricted: config.take("restricted", asFlag),
      config: Object.fromEntries(unset.map((key) => [key, ""])),
    };
  },
};

export const serverConfig: Form = {
  construct: "ServerConfig",
  nameless: true,
  async unlisted(client) {
    const { clustered, config } = client.server;
    if (Object.keys(config).length === 0) return [];
    const members = clustered ? (await listMembers(client)).map(({ name }) => name) : [];
    return Promise.all(
      [undefined, ...members].map(async (parent) => {
        const address = { kind: serverConfigKind.name, parent, name: "server settings" };
        return { address, body: (await serverConfigKind.api.lookUp?.(client, address)) ?? {} };
      }),
    );
  },
  // Every set of keys shows all of them: another stack's, a member's own, and those that the server hides.
  isUnsaid(key, value, { kind, graph, address }) {
    const isForMember = graph.server.clustered && isMemberKey(key);
    const isOwned = graph
      .all(kind.name)
      .some(
        ({ live }) =>
          live?.marker?.declared[configField(key)] && (!isForMember || live.address.parent === address.parent),
      );
    return value === HIDDEN || isOwned || isForMember !== (address.parent !== undefined);
  },
  props: ({ address }) => ({ target: address.parent }),
};

export const certificate: Form = {
  construct: "TrustedCertificate",
  isUnsaid: defaults({ type: "client" }),
  // The members of a cluster trust each other.
  isNoise: ({ before }) => before?.get("type") === "server",
  props(reader) {
    const [name, isRestricted] = [reader.field("name"), reader.field<boolean>("restricted")];
    const projects = reader.refs("projects", "project");
    // The construct always has a name, and has projects only if it is restricted to them.
    const unsayable = [...(name ? [] : ["name"]), ...(projects && !isRestricted ? ["projects"] : [])];
    return {
      type: reader.field("type"),
      projects: isRestricted && (projects ?? []),
      ignoreChanges: unsayable.length > 0 ? unsayable : undefined,
      certificate: String(reader.resource.live?.body.certificate),
    };
  },
};

export const clusterGroup: Form = {
  construct: "ClusterGroup",
  isUnsaid: (label, _value, { kind, address }) => isBuiltIn(kind, address) && label === "members",
  props: (reader) => ({ members: reader.field<string[]>("members")?.toSorted() }),
};

export const authGroup: Form = {
  construct: "AuthGroup",
  isNoise: ({ kind, address }) => isBuiltIn(kind, address),
  props: (reader) => ({
    permissions: reader.entries("permissions", { entitlement: asText, entity_type: asText, url: asText })?.map(
      ({ entitlement, entityType: type, url }): Props => ({
        entitlement,
        on: type === "server" ? undefined : { type, url },
      }),
    ),
  }),
};

export const authIdentity: Form = {
  construct: "AuthIdentity",
  obstacle: ({ address, before }) =>
    address.parent === "tls" && !textAt(before, "tls_certificate")
      ? "the server shows no certificate for it"
      : undefined,
  props(reader) {
    const method = String(reader.resource.live?.body.type).startsWith("DevLXD") ? "devlxd" : reader.address.parent;
    return {
      method: method === "tls" ? undefined : method,
      groups: reader.refs("groups", "auth-group"),
      certificate: reader.field("tls_certificate"),
    };
  },
};

export const identityProviderGroup: Form = {
  construct: "IdentityProviderGroup",
  props: (reader) => ({ groups: reader.refs("groups", "auth-group") ?? [] }),
};

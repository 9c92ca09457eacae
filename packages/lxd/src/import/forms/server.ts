import { DEFAULT_FEATURES } from "@lxdcdk/core/catalog";
import { HIDDEN, isMemberKey } from "../../kinds/server/server-config.js";
import { configField, textAt } from "../../model/fields.js";
import { listMembers } from "../../provider/cluster/members.js";
import { apiOf, isBuiltIn } from "../../provider/kind.js";
import { catalogProps, type Form } from "../form.js";
import type { Props } from "../syntax.js";

export const SERVER_FORMS: Record<string, Form> = {
  project: {
    omits: (label, value, { kind, address }) =>
      isBuiltIn(kind, address) ? label.startsWith("features.") : DEFAULT_FEATURES.includes(label) && value === "true",
    props(reader) {
      const { before, graph } = reader.resource;
      const hasBuckets = graph.server.extensions.has("storage_buckets");
      // A feature that was unset is off. `false` would be a write, and saying nothing would mean on.
      const unset = DEFAULT_FEATURES.filter(
        (key) => !before?.has(configField(key)) && (hasBuckets || !key.endsWith("buckets")),
      );
      return { ...catalogProps(reader), config: Object.fromEntries(unset.map((key) => [key, ""])) };
    },
  },
  "server-config": {
    nameless: true,
    async unlisted(kind, client) {
      const { clustered, config } = client.server;
      if (Object.keys(config).length === 0) return [];
      const members = clustered ? (await listMembers(client)).map(({ name }) => name) : [];
      return Promise.all(
        [undefined, ...members].map(async (parent) => {
          const address = { kind: kind.name, parent, name: "server settings" };
          return { address, body: (await apiOf(kind).lookUp?.(client, address)) ?? {} };
        }),
      );
    },
    // The server lists every key, so leave out those that a stack owns, that another member has, or that it hides.
    omits(key, value, { kind, graph, address }) {
      const isForMember = graph.server.clustered && isMemberKey(key);
      const isOwned = graph
        .all(kind.name)
        .some(
          ({ live }) =>
            live?.marker?.declared[configField(key)] && (!isForMember || live.address.parent === address.parent),
        );
      return value === HIDDEN || isOwned || isForMember !== (address.parent !== undefined);
    },
    props: ({ resource }) => ({ target: resource.address.parent }),
  },
  certificate: {
    // The members of a cluster trust each other.
    skips: ({ before }) => before?.get("type") === "server",
    props(reader) {
      const [name, isRestricted] = [reader.field("name"), reader.field<boolean>("restricted")];
      const { type, projects } = catalogProps(reader);
      // The construct always has a name, and has projects only if it is restricted to them.
      const ignored = [...(name ? [] : ["name"]), ...(projects && !isRestricted ? ["projects"] : [])];
      return {
        type,
        projects: isRestricted && (projects ?? []),
        ignoreChanges: ignored.length > 0 ? ignored : undefined,
        certificate: String(reader.resource.live?.body.certificate),
      };
    },
  },
  "cluster-group": {
    omits: (label, _value, { kind, address }) => isBuiltIn(kind, address) && label === "members",
    props: (reader) => ({ members: reader.field<string[]>("members")?.toSorted() }),
  },
  "auth-group": {
    skips: ({ kind, address }) => isBuiltIn(kind, address),
    props: (reader) => ({
      permissions: (catalogProps(reader).permissions as Props[] | undefined)?.map(
        ({ entitlement, type, url }): Props => ({
          entitlement,
          on: type === "server" ? undefined : { type, url },
        }),
      ),
    }),
  },
  "auth-identity": {
    obstacle: ({ address, before }) =>
      address.parent === "tls" && !textAt(before, "tls_certificate")
        ? "the server shows no certificate for it"
        : undefined,
    props(reader) {
      const method = String(reader.resource.live?.body.type).startsWith("DevLXD")
        ? "devlxd"
        : reader.resource.address.parent;
      return { method: method === "tls" ? undefined : method, ...catalogProps(reader) };
    },
  },
};

import { X509Certificate } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import { CATALOG } from "@lxdcdk/core/catalog";
import type { Json, Reference, Value } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import type { References } from "../../provider/kind.js";
import { listIfAllowed } from "../../provider/listing.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { type DesiredResource, isNew, type Resource, serverLacks } from "../../provider/resource.js";
import { createSteps, postToCollection, restKind } from "../../provider/rest.js";

// Who may use the server: trusted certificates, and LXD's identities and groups.

/** A certificate is named by its fingerprint, since the server lets any number of them have one name. */
export const certificate = restKind(CATALOG.certificate, {
  fixed: ["type"],
  impacts: [
    ["none", ["name"]],
    ["live", ["*"]],
  ],
  schema: { storedAs: (_id, wanted, actual) => sameItems(wanted, actual) },
  api: {
    post({ client }, body) {
      // LXD takes only base64 here, though it gives and otherwise takes PEM.
      const encoded = new X509Certificate(String(body.certificate)).raw.toString("base64");
      return client.write("POST", apiPath(["certificates"]), { ...body, certificate: encoded });
    },
  },
  references: listedReferences("project", "projects"),
  review: { desired: [reviewCertificate] },
  async rename({ client, api, address, resource }) {
    const { value, etag } = (await api.read(client, address)) ?? {};
    await api.write(client, address, { ...value, certificate: resource.desired?.manifest.spec.certificate }, etag);
  },
});

function* reviewCertificate({ graph, desired, action }: DesiredResource): Proposals {
  if (action === "rename") yield { note: "The former certificate is no longer trusted." };
  if (!desired.fields.get("description") || graph.server.extensions.has("certificate_description")) return;
  const message =
    "This server keeps no description of a certificate: it lacks the API extension certificate_description.";
  yield refuse({ field: "description", message });
}

interface Permission {
  readonly entity_type: string;
  readonly url: string;
  readonly entitlement: string;
}

const KIND_OF_LIST: ReadonlyMap<string, string> = new Map(
  ["project", "storage-pool", "instance", "profile", "network", "network-acl", "network-zone"].map((kind) => [
    `${kind}s`,
    kind,
  ]),
);

const ADMINS = "admins";

export const authGroup = restKind(CATALOG["auth-group"], {
  serverMade: { isBuiltIn: ({ name }) => name === ADMINS },
  schema: { storedAs: (_id, wanted, actual) => sameItems(wanted, actual, meaningOf) },
  references: {
    // The server drops a permission with its entity, so only desired permissions order the work.
    of: (_spec, desired) => ((desired?.manifest.spec.permissions ?? []) as unknown as Permission[]).flatMap(entityOf),
  },
  review: { desired: [refuseEditToAdmins] },
  create(resource) {
    const { address, desired, marker } = resource;
    if (address.name !== ADMINS) return createSteps(resource);
    // Only a fresh installation comes with this group.
    return [
      async (job) => job.api.post(job, await job.bodyOf(desired.fields, marker)),
      (job) => job.modify(() => ({ marker })),
    ];
  },
});

function* refuseEditToAdmins(resource: Resource): Proposals {
  if (resource.address.name !== ADMINS || isNew(resource) || resource.edits.length === 0) return;
  // No extension tells which servers refuse this.
  if (resource.graph.server.version.localeCompare("6.7", "en", { numeric: true }) < 0) return;
  yield refuse({ message: 'This server lets no one change the group "admins".', mend: "Use another name." });
}

/** The server spells out the default project, and has its own way of escaping. */
function meaningOf({ entity_type, url, entitlement }: Permission): string {
  const { segments, query } = parseUrl(url);
  query.delete("project", "default");
  query.sort();
  return JSON.stringify([entity_type, entitlement, segments, String(query)]);
}

function parseUrl(url: string): { segments: string[]; query: URLSearchParams } {
  const [path = "", query] = url.split(/\?(.*)/s);
  return {
    segments: path
      .split("/")
      .slice(2)
      .map((segment) => percentDecode(segment)),
    query: new URLSearchParams(query),
  };
}

function entityOf({ url }: Permission): Reference[] {
  const { segments, query } = parseUrl(url);
  const [list = "", name, ...below] = segments;
  const [kind, project, field] = [KIND_OF_LIST.get(list), query.get("project") ?? "default", ["permissions"]];
  if (kind === undefined || name === undefined) return [];
  const [sublist, type, volume] = below;
  return sublist === "volumes" && type === "custom" && volume
    ? [{ kind: "volume", pool: name, name: volume, project, field }]
    : [{ kind, name, project, field }];
}

/** The types of identity that can be in groups. */
const FINE_GRAINED = /^(Client certificate( \(pending\))?|OIDC client|(Client|DevLXD) token bearer)$/;

/** An identity's `parent` is its authentication method. */
export const authIdentity = restKind(CATALOG["auth-identity"], {
  fixed: ["type"],
  // The server makes an OIDC identity when its owner first logs in.
  serverMade: { isBuiltIn: ({ parent }) => parent === "oidc", isImplicit: () => false },
  schema: {
    storedAs: (id, wanted, actual) =>
      id === "groups"
        ? sameItems(wanted, actual)
        : String(wanted).replace(/\s/g, "") === String(actual).replace(/\s/g, ""),
  },
  api: {
    collection: ({ parent = "" }) => ["auth", "identities", parent],
    async list({ client }) {
      const identities = await listIfAllowed(client, apiPath(["auth", "identities"], { recursion: 1 }));
      return identities
        .filter(({ type = "" }) => FINE_GRAINED.test(type))
        .map((body) => {
          const parent = String(body.authentication_method);
          const name = String(parent === "oidc" ? body.id : body.name);
          return { address: { kind: "auth-identity", parent, name }, body };
        });
    },
    post: (job, { groups, type, tls_certificate }) =>
      postToCollection(job, { groups, type, certificate: tls_certificate }),
  },
  references: listedReferences("auth-group", "groups"),
  review: { desired: [refuseImpossibleIdentity] },
});

function* refuseImpossibleIdentity(resource: DesiredResource): Proposals {
  const { graph, address, desired } = resource;
  if (!isNew(resource)) return;
  if (address.parent === "oidc") {
    const message = `The server knows no OIDC identity "${address.name}".`;
    const mend = "Have its owner log in once, or use an IdentityProviderGroup.";
    if (serverLacks(graph, address)) yield refuse({ message, mend });
    return;
  }
  const isGuests = String(desired.fields.get("type")).startsWith("DevLXD");
  const needed = address.parent === "tls" ? "access_management_tls" : isGuests ? "auth_bearer_devlxd" : "auth_bearer";
  if (graph.server.extensions.has(needed)) return;
  yield refuse({ field: "method", message: `This server lacks the API extension ${needed}.` });
}

export const identityProviderGroup = restKind(CATALOG["identity-provider-group"], {
  schema: { storedAs: (_id, wanted, actual) => sameItems(wanted, actual) },
  references: listedReferences("auth-group", "groups"),
});

/** Whether two lists hold the same items. The servers keep no order in them. */
export function sameItems(one: Json, other: Value, textOf: (item: never) => string = String): boolean {
  if (!Array.isArray(one) || !Array.isArray(other)) return false;
  const [first, second] = [one, other].map((items) => JSON.stringify((items as never[]).map(textOf).sort()));
  return first === second;
}

export function namesIn(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === "string") : [];
}

/** The references of a field that lists names. */
function listedReferences(kind: string, field: string): References {
  return { of: (spec) => namesIn(spec[field]).map((name) => ({ kind, name, field: [field] })) };
}

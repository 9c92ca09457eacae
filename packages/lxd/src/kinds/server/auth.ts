import { unescape as percentDecode } from "node:querystring";
import type { Reference } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import { serverLacks } from "../absence.js";
import { defineKind } from "../define.js";
import { isNew } from "../draft.js";
import type { Kind } from "../kind.js";
import { listIfAllowed } from "../listing.js";
import { createWithBaseline, planned } from "../procedures.js";
import { listedReferences, sameItems } from "./name-sets.js";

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

const COMMON = {
  scope: "server",
  markerHost: "ledger",
  extensions: ["access_management"],
  storesAsGiven: true,
} as const;

export const authGroup: Kind = defineKind({
  ...COMMON,
  name: "auth-group",
  noun: "auth group",
  collection: () => ["auth", "groups"],
  movable: ["name"],
  fields: ["permissions"],
  isShared: ({ name }) => name === "admins",
  storedAs: (_id, wanted, actual) => sameItems(wanted, actual, meaningOf),
  // The server drops a permission with its entity, so only declared ones order the work.
  references: (_spec, resource) => ((resource?.spec.permissions ?? []) as unknown as Permission[]).flatMap(entityOf),

  review(draft) {
    const { scene, address, declared, edits } = draft;
    if (!declared || !authGroup.isShared(address) || isNew(draft) || edits.length === 0) return;
    // No extension tells.
    if (scene.world.server.version.localeCompare("6.7", "en", { numeric: true }) < 0) return;
    scene.refuse(draft, { message: 'This server lets no one change the group "admins".', mend: "Use another name." });
  },

  async create(job) {
    if (!authGroup.isShared(job.draft.address)) return createWithBaseline(job);
    // Only a fresh installation comes with it.
    const { declared, marker } = planned(job.draft);
    await authGroup.post(job, await job.bodyOf(declared.wanted, marker));
    await job.revise(job.draft, () => ({ marker }));
  },
});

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

/** Its `parent` is its authentication method. */
export const authIdentity: Kind = defineKind({
  ...COMMON,
  name: "auth-identity",
  noun: "identity",
  collection: ({ parent = "" }) => ["auth", "identities", parent],
  fields: ["groups", "tls_certificate"],
  fixed: ["type"],
  // The server makes one when its owner first logs in.
  isShared: ({ parent }) => parent === "oidc",
  isIncidental: () => false,
  references: listedReferences(authGroup.name, "groups"),
  storedAs: (id, wanted, actual) =>
    id === "groups"
      ? sameItems(wanted, actual)
      : String(wanted).replace(/\s/g, "") === String(actual).replace(/\s/g, ""),

  async list({ client }) {
    const identities = await listIfAllowed(client, apiPath(["auth", "identities"], { recursion: 1 }));
    return identities
      .filter(({ type }) => FINE_GRAINED.test(String(type)))
      .map((body) => {
        const parent = String(body.authentication_method);
        return {
          address: { kind: authIdentity.name, parent, name: String(parent === "oidc" ? body.id : body.name) },
          body,
        };
      });
  },

  review(draft) {
    const { scene, address, declared } = draft;
    if (!declared || !isNew(draft)) return;
    if (address.parent === "oidc") {
      const message = `The server knows no OIDC identity "${address.name}".`;
      const mend = "Have its owner log in once, or use an IdentityProviderGroup.";
      if (serverLacks(scene, authIdentity, address)) scene.refuse(draft, { message, mend });
      return;
    }
    const isGuests = String(declared.wanted.get("type")).startsWith("DevLXD");
    const needed = address.parent === "tls" ? "access_management_tls" : isGuests ? "auth_bearer_devlxd" : "auth_bearer";
    if (scene.world.server.extensions.has(needed)) return;
    scene.refuse(draft, { field: "method", message: `This server lacks the API extension ${needed}.` });
  },

  post: ({ client, draft: { address } }, { groups, type, tls_certificate }) =>
    client.write("POST", apiPath(authIdentity.collection(address)), {
      name: address.name,
      groups,
      type,
      certificate: tls_certificate,
    }),
});

export const identityProviderGroup: Kind = defineKind({
  ...COMMON,
  name: "identity-provider-group",
  noun: "identity provider group",
  collection: () => ["auth", "identity-provider-groups"],
  movable: ["name"],
  fields: ["groups"],
  references: listedReferences(authGroup.name, "groups"),
  storedAs: (_id, wanted, actual) => sameItems(wanted, actual),
});

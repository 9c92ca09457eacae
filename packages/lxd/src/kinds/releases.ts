import type { ServerInfo } from "../client/index.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { compareVersions } from "../model/collections.js";
import { devicesOf } from "../model/devices.js";
import { configField, labelOf, NO_FIELDS, unflatten, withoutMember } from "../model/fields.js";
import { isMarkerKey, MARKER_KEY } from "../model/marker.js";
import type { Kind } from "../provider/kind.js";
import { type Proposals, refuse } from "../provider/proposal.js";
import { isNew, type Resource, relocationOf } from "../provider/resource.js";
import { otherAliases } from "./image/store.js";

// What newer releases of the servers refuse, and older ones accept.

/** Has the plan refuse for a kind what this server's release would. */
export function withReleaseRules(kind: Kind): Kind {
  const rules = [refuseIncusNames, refuseLargeRequest, refuseRemovedKeys, refusePublicImage].map(
    (rule) => (resource: Resource) => (resource.desired && resource.after ? rule(resource) : []),
  );
  return { ...kind, review: { ...kind.review, final: [...(kind.review?.final ?? []), ...rules] } };
}

/** No API extension tells of these rules. */
function isSince({ flavor, version }: ServerInfo, wanted: ServerInfo["flavor"], first: string): boolean {
  return flavor === wanted && compareVersions(version, first) >= 0;
}

const NAMED_STRICTLY = [
  ...["project", "profile", "image", "cluster-group", "instance-snapshot", "volume-snapshot"],
  ...["storage-pool", "volume", "storage-bucket", "network", "network-acl", "network-address-set"],
  ...["network-zone", "network-peer", "network-integration"],
];
const STRICT_NAME = /^[a-z\d]([^\s/$?&+"'`*]*[a-z\d])?$/i;
const LONGEST_NAME = 64;

function* refuseIncusNames(resource: Resource): Proposals {
  const { graph, kind, address, after = NO_FIELDS, before, desired } = resource;
  const { server } = graph;
  if (!isSince(server, "incus", server.version.startsWith("6.0.") ? "6.0.5" : "6.16")) return;
  const isNamed = NAMED_STRICTLY.includes(kind.name) && (isNew(resource) || relocationOf(resource) === "rename");
  const aliases = otherAliases(desired?.fields).filter((alias) => !otherAliases(before).includes(alias));
  const names = [
    ...(isNamed ? [{ field: "name", name: address.name }] : []),
    ...aliases.map((name) => ({ field: "aliases", name })),
    ...(isSince(server, "incus", "7") ? devicesOf(after).keys() : []),
  ].map((each) => (typeof each === "string" ? { field: `devices.${each}`, name: each } : each));

  for (const { field, name } of names) {
    const fits = STRICT_NAME.test(kind.name === "image" ? name.replaceAll("/", "-") : name);
    // The first releases with this rule want a letter or digit at each end, and so two characters.
    const isTooShort =
      name.length === 1 && !isSince(server, "incus", server.version.startsWith("6.0.") ? "6.0.6" : "6.17");
    if (fits && !isTooShort && Buffer.byteLength(name) <= LONGEST_NAME) continue;
    const rule = `${isTooShort ? "2 to" : "at most"} ${LONGEST_NAME} bytes, a letter or digit at each end, and no space, quote or any of / $ ? & + *`;
    yield refuse({ field, message: `Incus ${server.version} refuses the name "${name}". A name has ${rule}.` });
  }
}

const LARGEST_REQUEST = 2 ** 20;

function* refuseLargeRequest({ graph, kind, after = NO_FIELDS, live, marker }: Resource): Proposals {
  if (!isSince(graph.server, "incus", "7") || kind.facts.fields?.includes("content")) return;
  const hosted = Object.entries(live?.body.config ?? {}).filter(([key]) => isMarkerKey(key) && key !== MARKER_KEY);
  const size = Buffer.byteLength(JSON.stringify([unflatten(after), hosted, JSON.stringify(marker)]));
  if (size <= LARGEST_REQUEST) return;
  yield refuse({
    message: `It takes ${Math.ceil(size / 1024)} KiB, and Incus 7 accepts at most ${LARGEST_REQUEST / 1024} KiB for all of a resource.`,
    mend: "Move large values to a GuestFile.",
  });
}

/** The keys that went with an API extension, and what has taken their place. */
function replacementOf({ graph, kind, after }: Resource, id: string): string | undefined {
  const { extensions, flavor } = graph.server;
  if (flavor !== "lxd") return undefined;
  if (id === configField("security.secureboot") || id === configField("security.csm")) {
    return extensions.has("instance_boot_mode")
      ? 'boot.mode: "uefi-secureboot", "uefi-nosecureboot" or "bios"'
      : undefined;
  }
  if (kind.name !== "storage-pool" || id !== configField("source")) return undefined;
  const key = { ceph: "ceph.osd.pool_name", cephfs: "cephfs.path" }[String(after?.get("driver"))];
  return extensions.has("storage_remote_drop_source") ? key : undefined;
}

function* refuseRemovedKeys(resource: Resource): Proposals {
  for (const { id, after } of resource.edits) {
    const replacement = after !== undefined && replacementOf(resource, withoutMember(id));
    if (!replacement) continue;
    const message = `LXD ${resource.graph.server.version} no longer has this key.`;
    yield refuse({ field: labelOf(withoutMember(id)), message, mend: `Use ${replacement}.` });
  }
}

function* refusePublicImage({ graph: { server }, kind, address, after }: Resource): Proposals {
  if (kind.name !== "image" || after?.get("public") !== true || address.project === DEFAULT_PROJECT) return;
  if (!isSince(server, "lxd", "6.8")) return;
  const message = `On LXD ${server.version}, only an image in the project "default" can be public.`;
  yield refuse({ field: "public", message });
}

import { CATALOG } from "@lxdcdk/core/catalog";
import { keyMatcher, type Reference, type Spec } from "@lxdcdk/core/manifest";
import { apiPath, type Client, ServerError } from "../../client/index.js";
import { type Address, DEFAULT_PROJECT } from "../../model/address.js";
import type { Body } from "../../model/body.js";
import { groupBy } from "../../model/collections.js";
import { configField, configKeyOf, type FieldId, labelOf, textAt } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { type Marker, SECRET } from "../../model/marker.js";
import { membersOf, refuseUnknownMember, refuseUnlessClustered } from "../../provider/cluster/members.js";
import { commit, type Job, locked } from "../../provider/job.js";
import type { Api, Found, Listing } from "../../provider/kind.js";
import { recordedAddresses } from "../../provider/markers.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { constructPathOf, type DesiredResource, type Edit, isDesired, type Resource } from "../../provider/resource.js";
import { restKind } from "../../provider/rest.js";

type Settings = { readonly config?: Readonly<Record<string, unknown>> | null };

/** What stands for a value that LXD does not show, such as the trust password. */
export const HIDDEN = "(hidden)";

/** The keys that each member of a cluster has for itself. */
export const isMemberKey = keyMatcher([
  "core.{https,bgp,debug,dns,metrics,storage_buckets}_address",
  "core.bgp_routerid",
  "core.syslog_socket",
  "cluster.https_address",
  "maas.machine",
  "network.ovs.connection",
  "storage.*_volume",
  "storage.linstor.satellite.name",
]);

/**
 * Some keys of the server. Each of these resources is the whole of the server's config under a name of its own,
 * owned key by key. Its `parent` is the cluster member, if it has one.
 */
export const serverConfig = restKind(CATALOG["server-config"], {
  serverMade: { isBuiltIn: () => true },
  schema: {
    storedAs: (_id, _wanted, actual, codeChanged) => actual === HIDDEN && !codeChanged,
    normalize: asDeclared,
  },
  api: { url, list, lookUp, read, write },
  references: { of: volumesIn },
  review: {
    desired: [reviewKeys, refuseMemberKeys, sendHiddenAgain, keepStoredForms],
    removed: [reviewKeys],
    final: [keepOneOwnerPerKey],
  },
  // The server checks the ETag well before it writes, so two writes at once would lose one.
  update: (resource) =>
    locked("server-config", [commit, isDesired(resource) && ((job) => recordStoredForms(job, resource))]),
});

function url({ parent }: Address): string {
  return apiPath([], { target: parent });
}

async function list(listing: Listing): Promise<Found[]> {
  const byMember = groupBy(await recordedAddresses(listing, "server-config"), ({ parent }) => parent);
  const lists = [...byMember.values()].map(async (addresses) => {
    const body = await lookUp(listing.client, addresses[0] as Address);
    return addresses.map((address) => ({ address, body }));
  });
  return (await Promise.all(lists)).flat();
}

/** Reads the config. A member that is down gives `unreadable`, which fails only the plans that would change it. */
async function lookUp(client: Client, address: Address): Promise<Body> {
  try {
    return (await read(client, address))?.value ?? {};
  } catch (error) {
    if (address.parent !== undefined && error instanceof ServerError) return { unreadable: error.reason };
    throw error;
  }
}

async function read(client: Client, address: Address): ReturnType<Api["read"]> {
  const found = await client.read<Settings>(url(address));
  if (!found) return undefined;
  const entries = Object.entries(found.value.config ?? {});
  const config = Object.fromEntries(entries.map(([key, value]) => [key, value === true ? HIDDEN : String(value)]));
  return { value: { config }, etag: found.etag };
}

/** Writes with PUT, because Incus forgets the address that it listens on when it refuses a PATCH. */
async function write(client: Client, address: Address, body: Body, etag: string | undefined): Promise<void> {
  // A `user.*` key that is left out stays.
  const keys = Object.keys((await client.get<Settings>(url(address))).config ?? {});
  const cleared = keys.filter((key) => key.startsWith("user.")).map((key) => [key, ""]);
  const entries = Object.entries(body.config ?? {}).map(([key, value]) => [key, value === HIDDEN || value]);
  await client.write("PUT", url(address), { config: Object.fromEntries([...cleared, ...entries]) }, { etag });
}

function* reviewKeys({ address, live, edits }: Resource): Proposals {
  if (live?.body.unreadable !== undefined) {
    yield refuse({ message: `The keys of member "${address.parent}" cannot be read: ${live.body.unreadable}.` });
  }
  const note = "clients on the old address are cut off";
  const movesAddress = ({ id, before }: Edit): boolean =>
    id === configField("core.https_address") && before !== undefined;
  yield { edits: edits.map((edit) => (movesAddress(edit) ? { ...edit, note } : edit)) };
}

function* refuseMemberKeys(resource: Resource): Proposals {
  const { graph, address, edits } = resource;
  if (address.parent !== undefined) {
    yield* refuseUnlessClustered(resource, "target");
    return yield* refuseUnknownMember(resource, "target", address.parent);
  }
  for (const field of edits.map(({ id }) => labelOf(id)).filter((key) => isMemberKey(key) && membersOf(graph))) {
    yield refuse({ field, message: "Each cluster member has this key for itself.", mend: "Set `target`." });
  }
}

/** A value that the server hides cannot be compared, so `--replace` sends it again. */
function* sendHiddenAgain({ desired, before, edits }: DesiredResource): Proposals {
  if (!desired.mustReplace) return;
  const hidden = [...desired.fields].filter(
    ([id]) => before?.get(id) === HIDDEN && !edits.some((edit) => edit.id === id),
  );
  const resent = hidden.map(
    ([id, after]): Edit => ({ id, before: HIDDEN, after, cause: "code", impact: "none", secret: true }),
  );
  yield { edits: [...edits, ...resent] };
}

function* keepStoredForms({ marker, live, edits }: DesiredResource): Proposals {
  const kept = Object.entries(live?.marker?.stored ?? {}).filter(
    ([id]) => marker.declared[id] !== undefined && !edits.some((edit) => edit.id === id),
  );
  if (kept.length > 0) yield { marker: { stored: Object.fromEntries(kept) } };
}

/** A key that moves between two resources in one plan is not put back, and its first value goes to the new owner. */
function* keepOneOwnerPerKey(resource: Resource): Proposals {
  if (!isDesired(resource)) return;
  const { graph, desired, address, marker } = resource;
  let { baseline } = marker;
  for (const other of graph.all(address.kind).filter((each) => each !== resource)) {
    const ids = [...desired.fields.keys()].filter(
      (id) => other.address.parent === address.parent || !isMemberKey(labelOf(id)),
    );
    const taken = ids.filter((id) => other.marker?.declared[id] !== undefined || other.desired?.fields.has(id));
    for (const id of taken) {
      const message = `This key also belongs to ${constructPathOf(other)}.`;
      yield refuse({ field: labelOf(id), message, mend: "Declare it in one place." });
    }
    const moved = ids.filter((id) => other.live?.marker?.declared[id] !== undefined && !taken.includes(id));
    if (moved.length === 0) continue;
    const first = moved.map((id) => [id, other.live?.marker?.baseline?.[id]]);
    const entries = Object.entries({ ...baseline, ...Object.fromEntries(first) }).filter(
      ([, value]) => value !== undefined,
    );
    baseline = entries.length > 0 ? (Object.fromEntries(entries) as Marker["baseline"]) : undefined;
    yield { for: other, edits: other.edits.filter(({ id }) => !moved.includes(id)) };
    yield { marker: { baseline } };
  }
}

/** The server does not show a value that is its default, and respells others. Only reading them back tells which. */
async function recordStoredForms(job: Job, { marker, edits }: DesiredResource): Promise<void> {
  const shown = (await read(job.client, job.address))?.value.config ?? {};
  const stored: Record<string, NonNullable<Marker["stored"]>[string]> = {};
  for (const { id, after } of edits) {
    const actual = shown[configKeyOf(id) ?? ""] ?? "";
    const isDeclared = marker.declared[id] !== undefined && marker.declared[id] !== SECRET;
    if (isDeclared && typeof after === "string" && actual !== after && actual !== HIDDEN) stored[id] = [after, actual];
  }
  if (Object.keys(stored).length === 0) return;
  await job.modify(() => ({ marker: { ...marker, stored: { ...marker.stored, ...stored } } }));
}

/** Gives a value that the server has respelled its declared spelling back, so that it compares as equal. */
function asDeclared(live: Live): Live {
  const fields = new Map(live.fields);
  for (const [id, [desired, stored]] of Object.entries(live.marker?.stored ?? {})) {
    if ((textAt(fields, id as FieldId) ?? "") === stored) fields.set(id as FieldId, desired);
  }
  return { ...live, fields };
}

/** These references only order the work, since every server config shows the keys, whichever one declares them. */
function volumesIn({ config = {} }: Spec): Reference[] {
  return Object.entries(config).flatMap(([key, value]) => {
    const [pool, name] = typeof value === "string" && /^storage\..+_volume$/.test(key) ? value.split("/") : [];
    return pool && name ? [{ kind: "volume", pool, name, project: DEFAULT_PROJECT, field: [key], optional: true }] : [];
  });
}

import { CATALOG } from "@lxdcdk/core/catalog";
import { type Body, type Config, isBody } from "../../model/body.js";
import { volumeNameOf } from "../../model/devices.js";
import {
  configField,
  configKeyOf,
  type FieldId,
  type Fields,
  idOf,
  labelOf,
  NO_FIELDS,
  partOf,
  partsOf,
  shrinks,
  textAt,
  withWrites,
} from "../../model/fields.js";
import { baselineOf } from "../../model/marker.js";
import {
  membersOf,
  refuseUnknownMember,
  refuseUnlessClustered,
  refuseWhileDown,
} from "../../provider/cluster/members.js";
import type { Job } from "../../provider/job.js";
import type { Layer } from "../../provider/kind.js";
import { listEverywhere, withMembers } from "../../provider/listing.js";
import { awaitDeletes, type Proposals, refuse } from "../../provider/proposal.js";
import {
  allUsersOf,
  type DesiredResource,
  isNew,
  optionEdit,
  type Reached,
  type Resource,
  relocationOf,
  runningUsersOf,
  titleOf,
  titlesOf,
} from "../../provider/resource.js";
import { postToCollection, type RestKind, restKind, updateSteps } from "../../provider/rest.js";
import { discardTrial, replaceAfterTrial } from "../../provider/trial.js";
import { hasAgent } from "../instance/agent.js";
import { isOnLocalPool, layoutOf, locationOf } from "../instance/layout.js";
import { expandOver } from "../instance/state.js";
import { whileStopped } from "../instance/update.js";
import { DEFAULT_BLOCK_SIZE } from "./drivers.js";
import { originalReferences, refuseMissingOriginal } from "./original.js";

const POOL_DEFAULT = "volume.";

/** The keys that say how the data lies on the disk. */
const LAYOUT_KEYS = ["block.filesystem", "block.type", "zfs.block_mode"];

export const volume: RestKind = restKind(CATALOG.volume, {
  // The server accepts a new value for some of these, and then ignores it or cannot mount the volume.
  // Incus sets `dependent` itself, from the disk that attaches the volume.
  fixed: [...LAYOUT_KEYS, "content_type", "block.create_options", "lvm.stripes*", "initial.*", "dependent"],
  chosen: ["block.mount_options"],
  impacts: [
    ["none", ["snapshots.*"]],
    ["none", ["block.mount_options", "zfs.delegate"], "counts from when the volume is next mounted"],
    ["live", ["size", "security.*", "zfs.*", "block.*", "lvm.*"]],
  ],
  schema: {
    inherited: poolDefaultsOf,
    defaults: new Map([[configField("zfs.block_mode"), "false"]]),
    normalize: discardTrial,
  },
  api: {
    async list(listing) {
      const found = await listEverywhere(volume, listing);
      const withoutSnapshots = found.filter(({ address }) => !address.name.includes("/"));
      return withMembers(listing.client, withoutSnapshots);
    },
    post: postVolume,
  },
  references: { of: (_spec, desired) => originalReferences(desired?.manifest) },
  review: {
    desired: [placeVolume, refuseIso, refuseMissingOriginal, reviewSize, planUnmount, showNewDefaults],
    final: [(resource) => (resource.address.member ? refuseWhileDown(resource, resource.address.member) : [])],
  },
  inspect: { layers },
  snapshots: {
    restoreCommand: ({ pool, name }, snapshot, remote, flavor) => [
      ...["storage", "volume", ...(flavor === "incus" ? ["snapshot"] : []), "restore"],
      ...[`${remote}${pool}`, name, snapshot],
    ],
  },
  rename: ({ client, api, address, resource }) =>
    client.write("POST", api.url(address), { name: resource.address.name, pool: resource.address.pool }),
  update: (resource) => whileStopped(resource.reaches[0]?.instance, updateSteps(resource)),
  replace: (resource) => replaceAfterTrial(resource, { type: "custom" }),
});

/** The `volume.*` keys of the pool that a volume or a bucket is in. */
export function poolDefaultsOf({ graph, address: { pool = "" } }: Resource): { source: string; fields?: Fields } {
  const source = `inherited from pool "${pool}"`;
  const storagePool = graph.find({ kind: "storage-pool", name: pool });
  // A tenant is shown the pool without its config.
  if (!storagePool?.after || (storagePool.live && !storagePool.live.body.config)) return { source };
  const defaults = [...storagePool.after].flatMap(([id, value]) => {
    const key = configKeyOf(id);
    return key?.startsWith(POOL_DEFAULT) ? [[configField(key.slice(POOL_DEFAULT.length)), value] as const] : [];
  });
  return { source, fields: new Map(defaults) };
}

function layers(resource: Resource): Layer[] {
  const { before = NO_FIELDS, address, marker } = resource;
  const defaults = poolDefaultsOf(resource).fields;
  // The server copies a pool's defaults when it makes a volume, so they look like its own keys.
  const isInherited = (id: FieldId): boolean =>
    !marker?.declared[id] && [defaults?.get(id), marker?.baseline?.[id]].includes(before.get(id));
  const fromPool = [...before.keys()].map((id) => ({ id, after: (isInherited(id) ? before : defaults)?.get(id) }));
  return [
    { source: `pool "${address.pool}"`, fields: withWrites(NO_FIELDS, fromPool) },
    { source: "the volume", fields: new Map([...before].filter(([id]) => !isInherited(id))) },
  ];
}

async function postVolume(job: Job, body: Body): Promise<void> {
  const { address, desired } = job.resource;
  const copyOf = desired?.manifest.options?.copyOf;
  const source = copyOf && {
    type: "copy",
    name: [copyOf.name, copyOf.snapshot].filter(Boolean).join("/"),
    pool: copyOf.pool ?? address.pool,
    project: copyOf.project,
    location: originalOf(job.resource)?.address.member,
    volume_only: true,
  };
  const config = { ...(await keysOfOriginal(job)), ...body.config };
  return postToCollection(job, { type: "custom", source, ...body, config });
}

/** A copy's files are readable only with the original's id map and layout, which the server passes on only with all keys. */
async function keysOfOriginal({ client, api, resource: { address, desired, graph } }: Job): Promise<Config> {
  const copyOf = desired?.manifest.options?.copyOf;
  if (!copyOf) return {};
  const { name, snapshot, pool = address.pool, project = address.project } = copyOf;
  const at = { kind: volume.name, project, pool, name };
  const url = api.url({ ...at, member: graph.find(at)?.address.member }, ...(snapshot ? ["snapshots", snapshot] : []));
  const { config } = await client.get<Body>(url, isBody);
  const driverOf = (name = ""): unknown => graph.find({ kind: "storage-pool", name })?.after?.get("driver");
  const layout = driverOf(pool) === driverOf(address.pool) ? LAYOUT_KEYS : [];
  const entries = Object.entries(config ?? {});
  return Object.fromEntries(entries.filter(([key]) => key.startsWith("volatile.idmap.") || layout.includes(key)));
}

function originalOf(resource: Resource): Resource | undefined {
  if (!resource.desired?.manifest.options?.copyOf) return undefined;
  return resource.graph.links(resource, "after").find(({ reference }) => reference.kind === volume.name)?.target;
}

/** In a cluster, a volume on a local pool is on one member. */
function* placeVolume(resource: DesiredResource): Proposals {
  const { graph, desired, address } = resource;
  const { target } = desired.manifest;
  if (target !== undefined) yield* refuseUnlessClustered(resource, "target");
  if (!membersOf(graph)) return;
  if (!isOnLocalPool(resource)) {
    const message = `Pool "${address.pool}" is shared by all members, so its volumes are on none of them.`;
    if (target !== undefined) yield refuse({ field: "target", message, mend: "Remove target." });
    return;
  }
  const location = locationOf(resource);
  const original = originalOf(resource);
  const source = original && (locationOf(original) ?? original.address.member);
  if (target !== undefined) yield* refuseUnknownMember(resource, "target", target);
  const member = location ?? target ?? layoutOf(graph).placeVolume(resource, source);
  if (member === undefined) return;
  yield { address: { ...address, member } };
  if (location === undefined) {
    yield { edits: [...resource.edits, optionEdit("target", undefined, member)] };
    if ((source ?? member) === member || graph.server.extensions.has("cluster_internal_custom_volume_copy")) return;
    yield refuse({
      field: "copyOf",
      message: `This server cannot copy a volume from the member "${source}" to "${member}": it lacks the extension cluster_internal_custom_volume_copy.`,
    });
  } else if (target !== undefined && target !== location && !desired.ignores("target")) {
    yield refuse({
      field: "target",
      message: `The volume's data is on the member "${location}", and lxdcdk does not move data between members.`,
      mend: `Keep target: "${location}", or move it with the server's client and deploy with --adopt.`,
    });
  }
}

function* refuseIso({ after }: Resource): Proposals {
  if (after?.get("content_type") !== "iso") return;
  yield refuse({
    field: "content_type",
    message: "The server lets no one change the config of an ISO volume, so it cannot be marked as a stack's.",
    mend: "Import it with the server's client, and refer to it with Volume.fromName.",
  });
}

const isBlock = ({ after }: Resource): boolean => after?.get("content_type") === "block";

/** The file system of a volume that has a block device to itself. */
const fileSystemOf = ({ before }: Resource): string | undefined => textAt(before, configField("block.filesystem"));

function getsSmaller(resource: Resource): boolean {
  const size = resource.edits.find(({ id }) => id === configField("size"));
  const isDevice = isBlock(resource) || fileSystemOf(resource) !== undefined;
  return size !== undefined && shrinks({ ...size, before: size.before ?? (isDevice ? DEFAULT_BLOCK_SIZE : undefined) });
}

function* reviewSize(resource: Resource): Proposals {
  const size = resource.edits.find(({ id }) => id === configField("size"));
  if (!size || isNew(resource)) return;
  const subject = isBlock(resource) ? "A block volume" : fileSystemOf(resource) === "xfs" && "A volume with XFS";
  if (subject && (getsSmaller(resource) || (isBlock(resource) && size.after === undefined))) {
    const message = `${subject} cannot shrink from ${size.before ?? DEFAULT_BLOCK_SIZE}.`;
    yield refuse({ field: "size", message, mend: "Declare that size or a larger one." });
  } else if (getsSmaller(resource)) {
    const note = `shrinks: ${fileSystemOf(resource) ? "this fails" : "writes fail"} if the data no longer fits`;
    yield { edits: resource.edits.map((edit) => (edit === size ? { ...edit, note } : edit)) };
  }
}

/** The server makes some changes only to a volume that no running instance mounts. */
function* planUnmount(resource: Resource): Proposals {
  if (isNew(resource)) return;
  const resizesOffline = isBlock(resource) || (fileSystemOf(resource) !== undefined && getsSmaller(resource));
  const keys = ["security.shifted", "security.unmapped", ...(resizesOffline ? ["size"] : [])];
  const edited = resource.edits.map(({ id }) => labelOf(id)).filter((key) => keys.includes(key));
  const needs = edited.map((field) => ({ field, verb: `change ${field} of` }));
  const verb = relocationOf(resource);
  if (verb) {
    const field = verb === "rename" ? "name" : "pool";
    needs.push({ field, verb });
    yield* refuseWhileInProfile(resource, field, verb);
  }
  // A block volume stays shared for as long as two instances have it, even stopped ones.
  if (resource.edits.some(({ id }) => id === configField("security.shared"))) yield* awaitDeletes(allUsersOf(resource));
  if (needs.length === 0) return;
  yield* awaitDeletes(runningUsersOf(resource));
  const running = runningUsersOf(resource).filter((user) => user.action !== "delete");
  const [instance] = running;
  if (!instance) return;
  // Instances go down one at a time, so a change cannot stop two.
  if (running.length === 1 && canBePaused(instance)) {
    const { devices } = expandOver(instance, instance.before, "before");
    const mounts = [...devices].filter(([, device]) => volumeNameOf(device) === resource.address.name);
    const reach: Reached = { instance, impact: "restart", fields: mounts.map(([name]) => `devices.${name}`) };
    const note = `The ${titleOf(instance)} is stopped meanwhile${hasAgent(instance) ? ", until its agent answers again" : ""}.`;
    return yield { impact: "restart", rolling: true, reach, note };
  }
  for (const { field, verb } of needs) {
    const message = `The server cannot ${verb} a volume that is attached to the running ${titlesOf(running)}.`;
    yield refuse({ field, message, mend: "Deploy with running: false there first, or detach the volume." });
  }
}

/** The server gives a volume that moves the defaults of its new pool, for the keys that it lacks. */
function* showNewDefaults(resource: DesiredResource): Proposals {
  if (resource.action !== "move") return;
  const { before, after = NO_FIELDS, desired, edits, marker } = resource;
  const { source: note, fields = NO_FIELDS } = poolDefaultsOf(resource);
  const added = [...fields].filter(([id]) => !before?.has(id) && !desired.fields.has(id) && !volume.schema.isFixed(id));
  if (added.length === 0) return;
  yield {
    edits: [...edits, ...added.map(([id, value]) => ({ ...optionEdit(id, undefined, value), note }))],
    after: new Map([...after, ...added]),
    marker: { baseline: { ...marker.baseline, ...baselineOf(new Map(added), NO_FIELDS) } },
  };
}

function canBePaused({ desired, selected, live }: Resource): boolean {
  return !!desired && selected && !desired.adopts && !live?.body.ephemeral && !live?.marker?.unfinished?.movingTo;
}

/**
 * Most servers rewrite a profile before the volume has its new name. Its instances then reject the profile, which is
 * left naming a volume that does not exist.
 */
function* refuseWhileInProfile(resource: Resource, field: string, verb: string): Proposals {
  const { graph } = resource;
  for (const profile of graph.users(resource).filter(({ kind }) => kind.name === "profile")) {
    const links = graph.links(profile, "before").filter(({ target }) => target === resource);
    const devices = links.map(({ reference }) => partOf(idOf(reference.field)));
    const instances = graph
      .users(profile)
      .filter(({ action, before }) => action !== "delete" && devices.some((device) => !partsOf(before).has(device)));
    if (instances.length === 0) continue;
    const message = `The server cannot ${verb} a volume that the ${titleOf(profile)} gives to ${titlesOf(instances)}.`;
    yield refuse({ field, message, mend: "Take it off the profile in a deploy of its own first." });
  }
}

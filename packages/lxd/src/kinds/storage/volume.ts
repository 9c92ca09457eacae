import { CATALOG } from "@lxdcdk/core/catalog";
import { type Body, type Config, isBody } from "../../model/body.js";
import {
  configField,
  configKeyOf,
  type FieldId,
  type Fields,
  isServerKey,
  NO_FIELDS,
  withWrites,
} from "../../model/fields.js";
import { baselineOf, isMarkerKey } from "../../model/marker.js";
import { discardImport, reviewArchive } from "../../provider/archives.js";
import {
  membersOf,
  refuseUnknownMember,
  refuseUnlessClustered,
  refuseWhileDown,
} from "../../provider/cluster/members.js";
import { commit, type Job } from "../../provider/job.js";
import type { Layer } from "../../provider/kind.js";
import { listEverywhere, withMembers } from "../../provider/listing.js";
import { type Proposals, refuse, requireExtension } from "../../provider/proposal.js";
import { type DesiredResource, isNew, optionEdit, type Resource } from "../../provider/resource.js";
import {
  createSteps,
  deleteSteps,
  postToCollection,
  type RestKind,
  renameSteps,
  restKind,
} from "../../provider/rest.js";
import { restoreSnapshot, reviewRestore } from "../../provider/snapshots.js";
import { discardTrial, replaceAfterTrial } from "../../provider/trial.js";
import { isOnLocalPool, layoutOf, locationOf, plannedMemberOf } from "../instance/layout.js";
import { isIso, reviewIso, withMarkerInConfig, withMarkerInDescription } from "./iso.js";
import { originalReferences, refuseMissingOriginal } from "./original.js";
import { reviewSize } from "./size.js";
import { importVolume, moveVolume, sourceProject } from "./transfer.js";
import { isDetachable, planUnmount, whileUnmounted } from "./unmount.js";

const POOL_DEFAULT = "volume.";

/** The keys that say how the data lies on the disk. */
const LAYOUT_KEYS = ["block.filesystem", "block.type", "zfs.block_mode"];

export const volume: RestKind = restKind(CATALOG.volume, {
  // The server accepts a new value for some of these, and then ignores it or cannot mount the volume.
  // Incus sets `dependent` itself, from the disk that attaches the volume.
  fixed: [...LAYOUT_KEYS, "content_type", "source", "block.create_options", "lvm.stripes*", "initial.*", "dependent"],
  chosen: ["block.mount_options"],
  impacts: [
    ["none", ["snapshots.*"]],
    ["none", ["block.mount_options", "zfs.delegate"], "counts from when the volume is next mounted"],
    ["live", ["size", "security.*", "zfs.*", "block.*", "lvm.*"]],
  ],
  schema: {
    inherited: poolDefaultsOf,
    defaults: new Map([[configField("zfs.block_mode"), "false"]]),
    normalize: (live) => discardTrial(discardImport(live)),
  },
  api: {
    async list(listing) {
      const found = await listEverywhere(volume, listing);
      const withoutSnapshots = found.filter(({ address }) => !address.name.includes("/"));
      const marked = withoutSnapshots.map(({ address, body }) => ({ address, body: withMarkerInConfig(body) }));
      return withMembers(listing.client, marked);
    },
    async read(client, address) {
      const found = await client.read<Body>(volume.api.url(address), isBody);
      return found && { ...found, value: withMarkerInConfig(found.value) };
    },
    write: (client, address, body, etag) =>
      client.write("PUT", volume.api.url(address), withMarkerInDescription(body), { etag }),
    post: postVolume,
  },
  references: { of: (_spec, desired) => originalReferences(desired?.manifest) },
  review: {
    desired: [placeVolume, reviewIso, reviewSource, reviewSize, planUnmount, showNewDefaults],
    survivesReplace: isDetachable,
    final: [(resource) => (resource.address.member ? refuseWhileDown(resource, resource.address.member) : [])],
  },
  inspect: { layers },
  snapshots: {
    exportRequest: { volume_only: false },
    isExempt: isIso,
    restoreCommand: ({ pool, name }, snapshot, remote, flavor) => [
      ...["storage", "volume", ...(flavor === "incus" ? ["snapshot"] : []), "restore"],
      ...[`${remote}${pool}`, name, snapshot],
    ],
  },
  rename: moveVolume,
  create: (resource) => (resource.restoration || isIso(resource) ? importVolume(resource) : createSteps(resource)),
  update: (resource) =>
    whileUnmounted(resource, [
      ...renameSteps(resource),
      resource.restoration && ((job) => restoreSnapshot(job, resource.address.pool)),
      commit,
    ]),
  replace: (resource) =>
    isIso(resource)
      ? whileUnmounted(resource, importVolume(resource, deleteSteps()))
      : replaceAfterTrial(resource, { type: "custom" }, (steps) => whileUnmounted(resource, steps)),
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
  const location = originalOf(job.resource)?.address.member;
  const source = copyOf && {
    type: "copy",
    name: [copyOf.name, copyOf.snapshot].filter(Boolean).join("/"),
    pool: copyOf.pool ?? address.pool,
    project:
      location === address.member ? copyOf.project : sourceProject(copyOf.project ?? address.project, address.project),
    location,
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
  const { config, content_type } = await client.get<Body>(url, isBody);
  const driverOf = (name = ""): unknown => graph.find({ kind: "storage-pool", name })?.after?.get("driver");
  const layout = driverOf(pool) === driverOf(address.pool) ? LAYOUT_KEYS : [];
  // The server would resize the copy of a block device to the pool's default, which may be too small.
  const isBlockDevice = content_type === "block" || config?.["block.filesystem"] !== undefined;
  const passedOn = [...layout, ...(isBlockDevice ? ["size"] : [])];
  const entries = Object.entries(config ?? {});
  const isKept = (key: string): boolean =>
    !!copyOf.keepConfig && !isServerKey(configField(key)) && !isMarkerKey(key) && !LAYOUT_KEYS.includes(key);
  return Object.fromEntries(
    entries.filter(([key]) => key.startsWith("volatile.idmap.") || passedOn.includes(key) || isKept(key)),
  );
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
  const member = plannedMemberOf(resource) ?? layoutOf(graph).placeVolume(resource, source);
  if (member === undefined) return;
  yield { address: { ...address, member } };
  if (location === undefined) {
    yield { edits: [...resource.edits, optionEdit("target", undefined, member)] };
    if ((source ?? member) === member || graph.server.extensions.has("cluster_internal_custom_volume_copy")) return;
    yield refuse({
      field: "copyOf",
      message: `This server cannot copy a volume from the member "${source}" to "${member}": it lacks the extension cluster_internal_custom_volume_copy.`,
    });
  } else if (member !== location) {
    yield { action: "move" };
    yield* refuseWhileDown(resource, location);
    if (!isNew(resource))
      yield* requireExtension(resource, "cluster_internal_custom_volume_copy", "target", "A move to another member");
  }
}

/** Checks what the volume gets its data from. */
function* reviewSource(resource: DesiredResource): Proposals {
  if (!resource.restoration) yield* refuseMissingOriginal(resource);
  if (resource.before && resource.live?.address.project !== resource.address.project)
    yield* requireExtension(resource, "storage_volume_project_move", "project", "A move");
  yield* reviewArchive(resource, "content_type");
  yield* reviewRestore(resource, resource.address.pool);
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

import { apiPath } from "../client/index.js";
import { configField, configKeyOf, idOf, labelOf } from "../model/fields.js";
import { placeVolume } from "./cluster/local-volume.js";
import { refuseWhileDown } from "./cluster/members.js";
import { defineKind } from "./define.js";
import { type Draft, isNew, titleOf, titlesOf } from "./draft.js";
import { partOf, partsOf } from "./instance/expanded.js";
import { planPause, withPause } from "./instance/pause.js";
import type { Kind } from "./kind.js";
import { listEverywhere, withMembers } from "./listing.js";
import { planned, updateInPlace } from "./procedures.js";
import { shrinks } from "./sizes.js";
import { originalReferences, refuseMissingOriginal } from "./storage/original.js";
import { runTrial } from "./trial.js";

const POOL_DEFAULT = "volume.";

export const volume: Kind = defineKind({
  name: "volume",
  noun: "volume",
  scope: "project",
  feature: "features.storage.volumes",
  inPool: true,
  allProjectsExtension: "storage_volumes_all_projects",
  collection: ({ pool = "" }) => ["storage-pools", pool, "volumes", "custom"],
  holdsData: true,
  movable: ["name", "pool"],
  fields: ["content_type"],
  // Incus sets `dependent` itself, from the disk that attaches the volume.
  fixed: ["content_type", "block.filesystem", "block.type", "lvm.stripes", "lvm.stripes.size", "dependent"],
  chosen: ["block.mount_options"],
  impacts: [
    ["none", ["snapshots.*", "initial.*"]],
    ["live", ["size", "security.*", "zfs.*", "block.*", "lvm.*"]],
  ],

  async list(listing) {
    const found = await listEverywhere(volume, listing);
    const volumes = found.filter(({ address }) => !address.name.includes("/"));
    return withMembers(listing.client, volumes);
  },

  settle: (live) => (live.marker?.unfinished?.trial ? { ...live, gone: true } : live),
  references: (_spec, resource) => originalReferences(resource),

  inherited({ scene, address: { pool = "" } }) {
    const source = `inherited from pool "${pool}"`;
    const holder = scene.find({ kind: "storage-pool", name: pool });
    // A tenant is shown the pool without its config.
    if (!holder?.after || (holder.live && !holder.live.body.config)) return { source };
    const defaults = [...holder.after].flatMap(([id, value]) => {
      const key = configKeyOf(id);
      return key?.startsWith(POOL_DEFAULT) ? [[configField(key.slice(POOL_DEFAULT.length)), value] as const] : [];
    });
    return { source, fields: new Map(defaults) };
  },

  layers(draft) {
    const { before = new Map(), address, marker } = draft;
    const defaults = volume.inherited?.(draft).fields;
    // The server copies a pool's defaults when it makes a volume, so they look like its own keys.
    const isInherited = (id: string): boolean =>
      !marker?.declared[id] && [defaults?.get(id), marker?.baseline?.[id]].includes(before.get(id));
    const ids = [...before.keys()];
    const handedDown = ids.map((id) => [id, isInherited(id) ? before.get(id) : defaults?.get(id)] as const);
    return [
      { source: `pool "${address.pool}"`, fields: new Map(handedDown.filter(([, value]) => value !== undefined)) },
      { source: "the volume", fields: new Map([...before].filter(([id]) => !isInherited(id))) },
    ];
  },

  review(draft) {
    placeVolume(draft, originalOf(draft));
    if (draft.declared && draft.after?.get("content_type") === "iso") {
      return draft.scene.refuse(draft, {
        field: "content_type",
        message: "The server lets no one change the config of an ISO volume, so it cannot be marked as a stack's.",
        mend: "Import it with the server's client, and refer to it with Volume.fromName.",
      });
    }
    if (isNew(draft)) return refuseMissingOriginal(draft);
    if (!draft.after) return;
    const isBlock = draft.after.get("content_type") === "block";
    for (const edit of draft.edits) {
      const field = labelOf(edit.id);
      if (field === "size" && isBlock && (shrinks(edit) || edit.after === undefined)) {
        draft.scene.refuse(draft, {
          field,
          message: `A block volume cannot shrink from ${edit.before}.`,
          mend: "Declare that size or a larger one.",
        });
      } else if (field === "size" && shrinks(edit)) {
        edit.note = "shrinks: writes fail if the data no longer fits";
      }
      if (field === "security.shifted" || field === "security.unmapped" || (field === "size" && isBlock)) {
        needUnmounted(draft, field, `change ${field} of`);
      }
    }
    if (draft.action === "rename") reviewRelocation(draft, "name", "rename");
    if (draft.action === "move") reviewRelocation(draft, "pool", "move");
  },

  verify(draft) {
    if (draft.address.member !== undefined) refuseWhileDown(draft, draft.address.member);
  },

  async post({ client, draft }, body) {
    const { address, declared } = draft;
    const copyOf = declared?.resource.options?.copyOf;
    const source = copyOf && {
      type: "copy",
      name: [copyOf.name, copyOf.snapshot].filter(Boolean).join("/"),
      pool: copyOf.pool ?? address.pool,
      project: copyOf.project,
      location: originalOf(draft)?.address.member,
      volume_only: true,
    };
    const list = apiPath(volume.collection(address), { project: address.project, target: address.member });
    await client.write("POST", list, { name: address.name, type: "custom", source, ...body });
  },

  async replace(job) {
    const { draft } = job;
    await job.confirm();
    await runTrial(job, planned(draft).declared.wanted, { type: "custom" }, draft.address.member);
    await volume.remove(job);
    await volume.create(job);
  },

  update: (job) => withPause(job, () => updateInPlace(job)),

  relocate: ({ client, address, draft }) =>
    client.write("POST", volume.url(address), { name: draft.address.name, pool: draft.address.pool }),

  restoreCommand: ({ pool, name }, snapshot, remote, flavor) => [
    ...["storage", "volume", ...(flavor === "incus" ? ["snapshot"] : []), "restore"],
    ...[`${remote}${pool}`, name, snapshot],
  ],
});

// Most servers rewrite a profile before the volume has its new name. Its instances then reject the profile, which is
// left naming a volume that does not exist.
function reviewRelocation(draft: Draft, field: string, verb: string): void {
  const { scene } = draft;
  needUnmounted(draft, field, verb);
  for (const profile of scene.users(draft).filter(({ kind }) => kind.name === "profile")) {
    const links = scene.links(profile, "before").filter(({ target }) => target === draft);
    const devices = links.map(({ reference }) => partOf(idOf(reference.field)));
    const instances = scene
      .users(profile)
      .filter(({ action, before }) => action !== "delete" && devices.some((device) => !partsOf(before).has(device)));
    if (instances.length === 0) continue;
    scene.refuse(draft, {
      field,
      message: `The server cannot ${verb} a volume that the ${titleOf(profile)} gives to ${titlesOf(instances)}.`,
      mend: "Take it off the profile in a deploy of its own first.",
    });
  }
}

function originalOf(draft: Draft): Draft | undefined {
  if (!draft.declared?.resource.options?.copyOf) return undefined;
  return draft.scene.links(draft, "after").find(({ reference }) => reference.kind === volume.name)?.target;
}

function needUnmounted(draft: Draft, field: string, verb: string): void {
  const running = draft.scene.runningUsers(draft).filter((user) => user.action !== "delete");
  if (running.length === 0 || planPause(draft, running)) return;
  draft.scene.refuse(draft, {
    field,
    message: `The server cannot ${verb} a volume that is attached to the running ${titlesOf(running)}.`,
    mend: "Deploy with running: false there first, or detach the volume.",
  });
}

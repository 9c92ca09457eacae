import { apiPath } from "../client/index.js";
import { type Body, configField, labelOf } from "../model/fields.js";
import { isBody } from "../model/shapes.js";
import { withoutMember } from "./cluster/member-keys.js";
import { defineSpreadKind } from "./cluster/spread.js";
import { isNew } from "./draft.js";
import type { Listing } from "./kind.js";
import { isForbidden, isUnrestricted, readList } from "./listing.js";
import { shrinks } from "./sizes.js";

const COLLECTION = ["storage-pools"];

/** These only steer the pool's creation, and the server may clear them afterwards. */
const CREATION_KEYS = ["source.wipe", "source.recover", "lvm.vg.force_reuse"];
const MEMBER_KEYS = ["source", "size", "zfs.pool_name", "lvm.vg_name", "lvm.thinpool_name", ...CREATION_KEYS];

export const storagePool = defineSpreadKind({
  name: "storage-pool",
  noun: "storage pool",
  scope: "server",
  collection: () => COLLECTION,
  holdsData: true,
  fields: ["driver"],
  fixed: [
    ...["driver", "source", "zfs.pool_name", "ceph.cluster_name", "ceph.osd.pool_name", "truenas.dataset"],
    ...["lvm.use_thinpool", "lvm.metadata_size", "lvm.thinpool_metadata_size"],
    ...["linstor.resource_group.name", "linstor.volume.prefix", "{alletra,powerflex,powerstore,pure}.mode"],
  ],
  chosen: [
    ...["size", "lvm.vg_name", "lvm.thinpool_name", "ceph.*", "cephfs.*", "cephobject.{cluster_name,user.name}"],
    ...["linstor.resource_group.place_count", "drbd.{on_no_quorum,auto_add_quorum_tiebreaker}", "truenas.host"],
    "{powerflex,powerstore}.user.name",
  ],
  impacts: [
    ["none", ["volume.*"], "reaches only volumes made from now on"],
    ["live", ["*"]],
  ],
  ignored: () => CREATION_KEYS,
  hasMemberKeys: () => true,
  isMemberKey(key, { declared, scene }) {
    if (key === "size") return declared?.wanted.get("driver") !== "lvmcluster";
    return key === "lvm.vg.force_reuse" ? scene.world.server.flavor === "incus" : MEMBER_KEYS.includes(key);
  },

  async list(listing) {
    const detailed = apiPath(COLLECTION, { recursion: 1 });
    const pools = await readList(listing.client, detailed).catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      return poolsInUse(listing);
    });
    return pools.map((body) => ({ address: { kind: "storage-pool", name: String(body.name) }, body }));
  },
  lookUp: async (client, { name }) =>
    isUnrestricted(client) ? undefined : client.find<Body>(apiPath([...COLLECTION, name]), isBody),

  // Drivers rewrite the source: a device becomes a UUID or the name of a volume group.
  storedAs: (id, wanted, _actual, codeChanged, live) =>
    withoutMember(id) === configField("source") &&
    (!codeChanged || live.get(id.replace("source", "volatile.initial_source")) === wanted),

  review(draft) {
    if (isNew(draft)) return;
    const { scene } = draft;
    for (const size of draft.edits.filter(({ id }) => withoutMember(id) === configField("size"))) {
      const field = labelOf(size.id);
      if (shrinks(size)) {
        scene.refuse(draft, { field, message: `A pool cannot shrink from ${size.before} to ${size.after}.` });
      } else if (size.before && !scene.world.server.extensions.has("storage_pool_loop_resize")) {
        scene.refuse(draft, {
          field,
          message: "This server would store the new size without growing the pool: it lacks storage_pool_loop_resize.",
        });
      }
    }
  },
});

/** Incus 6.0 shows a tenant any pool that it asks for, but no list. Its projects tell which hold its volumes. */
async function poolsInUse({ client, of }: Listing): Promise<Body[]> {
  const used = (await of("project")).flatMap(({ body }) => (body.used_by ?? []) as string[]);
  const paths = new Set(used.flatMap((url) => /^\/1\.0\/storage-pools\/[^/?]+/.exec(url) ?? []));
  return Promise.all([...paths].map((path) => client.get<Body>(path, isBody)));
}

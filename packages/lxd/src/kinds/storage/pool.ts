import { CATALOG } from "@lxdcdk/core/catalog";
import type { Value } from "@lxdcdk/core/manifest";
import { apiPath, unlessCode } from "../../client/index.js";
import { type Body, isBody } from "../../model/body.js";
import { configField, type FieldId, type Fields, labelOf, shrinks, withoutMember } from "../../model/fields.js";
import { perMember } from "../../provider/cluster/per-member.js";
import type { Listing } from "../../provider/kind.js";
import { readList } from "../../provider/listing.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { isNew, type Resource } from "../../provider/resource.js";
import { restKind } from "../../provider/rest.js";

const COLLECTION = ["storage-pools"];

/** These keys only steer the pool's creation, and the server may clear them afterwards. */
const CREATION_KEYS = ["source.wipe", "source.recover", "lvm.vg.force_reuse"];

const MEMBER_KEYS = ["source", "size", "zfs.pool_name", "lvm.vg_name", "lvm.thinpool_name", ...CREATION_KEYS];

const BACKING_KEYS = /^(source|volatile\.initial_source|.+\.(pool_name|vg_name|dataset|path))$/;

const standalone = restKind(CATALOG["storage-pool"], {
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
  schema: {
    ignored: () => CREATION_KEYS,
    // Drivers rewrite the source: a device becomes a UUID or the name of a volume group.
    storedAs: (id, wanted, _actual, codeChanged, live) =>
      withoutMember(id) === configField("source") && (!codeChanged || initialSourceOf(id, live) === wanted),
  },
  api: {
    async list(listing) {
      const all = await unlessCode(readList(listing.client, apiPath(COLLECTION, { recursion: 1 })), "forbidden");
      const pools = all ?? (await poolsInUse(listing));
      return pools.map((body) => ({ address: { kind: "storage-pool", name: String(body.name) }, body }));
    },
    lookUp: async (client, { name }) =>
      client.server.isRestricted ? client.find<Body>(apiPath([...COLLECTION, name]), isBody) : undefined,
  },
  review: { desired: [refuseImpossibleResize], claims: backingOf },
});

export const storagePool = perMember(standalone, {
  hasMemberKeys: () => true,
  isMemberKey(key, { desired, graph }) {
    if (key === "size") return desired?.fields.get("driver") !== "lvmcluster";
    return key === "lvm.vg.force_reuse" ? graph.server.flavor === "incus" : MEMBER_KEYS.includes(key);
  },
});

/** The value that the `source` field `id` was given at creation. */
export function initialSourceOf(id: FieldId, live: Fields): Value | undefined {
  return live.get(configField(labelOf(id).replace("source", "volatile.initial_source")));
}

/** The devices, folders and datasets that hold a pool. Drivers name them in different keys. */
function backingOf(pool: Resource, when: "before" | "after"): string[] {
  const fields = [...(pool[when] ?? [])].filter(([id]) => BACKING_KEYS.test(labelOf(withoutMember(id))));
  return [pool.address.name, ...fields.map(([, value]) => value)].map((value) => `pool on ${value}`);
}

function* refuseImpossibleResize(pool: Resource): Proposals {
  if (isNew(pool)) return;
  for (const size of pool.edits.filter(({ id }) => withoutMember(id) === configField("size"))) {
    const field = labelOf(size.id);
    if (shrinks(size)) yield refuse({ field, message: `A pool cannot shrink from ${size.before} to ${size.after}.` });
    else if (size.before && !pool.graph.server.extensions.has("storage_pool_loop_resize")) {
      const message =
        "This server would store the new size without growing the pool: it lacks storage_pool_loop_resize.";
      yield refuse({ field, message });
    }
  }
}

/** Incus 6.0 shows a tenant any pool that it asks for, but no list. Its projects tell which hold its volumes. */
async function poolsInUse({ client, of }: Listing): Promise<Body[]> {
  const used = (await of("project")).flatMap(({ body }) => body.used_by ?? []);
  const paths = new Set(used.flatMap((url) => /^\/1\.0\/storage-pools\/[^/?]+/.exec(url) ?? []));
  return Promise.all([...paths].map((path) => client.get<Body>(path, isBody)));
}

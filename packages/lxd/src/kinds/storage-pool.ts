import { apiPath } from "../client/index.js";
import { type Body, configField } from "../model/fields.js";
import { defineKind } from "./define.js";
import { isForbidden } from "./listing.js";
import { shrinks } from "./sizes.js";

const COLLECTION = ["storage-pools"];

export const storagePool = defineKind({
  name: "storage-pool",
  noun: "storage pool",
  scope: "server",
  collection: () => COLLECTION,
  holdsData: true,
  fields: ["driver"],
  fixed: ["driver", "source"],
  chosen: ["size", "zfs.pool_name", "lvm.vg_name", "lvm.thinpool_name", "ceph.*", "cephfs.*"],
  impacts: [
    ["none", ["volume.*"], "reaches only volumes made from now on"],
    ["live", ["*"]],
  ],

  async list({ client }) {
    const pools = await client.get<Body[]>(apiPath(COLLECTION, { recursion: 1 })).catch(async (error: unknown) => {
      if (!isForbidden(error)) throw error;
      // Incus shows a tenant each pool, but not the detailed list.
      return Promise.all((await client.get<string[]>(apiPath(COLLECTION))).map((url) => client.get<Body>(url)));
    });
    return pools.map((body) => ({ address: { kind: "storage-pool", name: String(body.name) }, body }));
  },

  // Drivers rewrite the source: a device becomes a UUID or the name of a volume group.
  storedAs: (id, _wanted, _actual, codeChanged) => id === configField("source") && !codeChanged,

  review(draft) {
    const size = draft.edits.find(({ id }) => id === configField("size"));
    if (!size || draft.action === "replace") return;
    if (shrinks(size)) {
      draft.scene.refuse(draft, {
        field: "size",
        message: `A pool cannot shrink from ${size.before} to ${size.after}.`,
      });
    } else if (size.before && !draft.scene.world.server.extensions.has("storage_pool_loop_resize")) {
      draft.scene.refuse(draft, {
        field: "size",
        message: "This server would store the new size without growing the pool: it lacks storage_pool_loop_resize.",
      });
    }
  },
});

import { apiPath, type Client } from "../../client/index.js";
import { initialSourceOf } from "../../kinds/storage/pool.js";
import { within } from "../../model/address.js";
import { configField, withoutMember } from "../../model/fields.js";
import { apiOf, type Found, type Kind } from "../../provider/kind.js";
import { listIfAllowed } from "../../provider/listing.js";
import type { Resource } from "../../provider/resource.js";
import type { Form } from "../form.js";

/** The keys that the servers fill in on pools, volumes and buckets, with their values. */
const POOL_DEFAULTS: Record<string, string> = {
  "ceph.cluster_name": "ceph",
  "ceph.user.name": "admin",
  "ceph.osd.pg_num": "32",
};
const VOLUME_DEFAULTS: Record<string, string> = { "block.filesystem": "ext4", "block.mount_options": "discard" };

const isVolumeDefault: Form["omits"] = (label, value) => VOLUME_DEFAULTS[label] === value;

export const STORAGE_FORMS: Record<string, Form> = {
  "storage-pool": {
    omits(label, value, { address: { name } }) {
      const [key, text] = [withoutMember(label), String(value)];
      if (key === "source") return text.endsWith(`/storage-pools/${name}`) || text.endsWith(`/disks/${name}.img`);
      if (key === "lvm.thinpool_name") return /^(LXD|Incus)ThinPool$/.test(text);
      return /^(zfs\.pool|lvm\.vg|ceph\.osd\.pool)_name$/.test(key) ? text === name : POOL_DEFAULTS[key] === value;
    },
    asGiven: (id, fields) => (withoutMember(id) === configField("source") ? initialSourceOf(id, fields) : undefined),
  },
  volume: {
    omits: isVolumeDefault,
    obstacle: ({ before }) =>
      before?.get("content_type") === "iso"
        ? "an ISO volume is declared with its file, which the server does not have"
        : undefined,
  },
  "storage-bucket": { omits: isVolumeDefault },
  "storage-bucket-key": { omits: (label) => label.endsWith("-key") },
  "instance-snapshot": { unlisted: lastingSnapshots },
  "volume-snapshot": { unlisted: lastingSnapshots },
};

/** Snapshots that a schedule takes or that expire come and go, so declaring one would bring it back. */
async function lastingSnapshots(kind: Kind, client: Client, chosen: readonly Resource[]): Promise<Found[]> {
  const isScheduled = ({ live }: Resource): boolean =>
    "snapshots.schedule" in ((live?.body.expanded_config ?? live?.body.config ?? {}) as object);
  const parents = chosen.filter((resource) => resource.kind.name === kind.facts.parentKind && !isScheduled(resource));
  const found: Found[] = [];
  for (const { address: parent } of parents) {
    const at = (name: string) => within(parent, { kind: kind.name, name });
    const path = apiPath(apiOf(kind).collection(at("")), {
      project: parent.project,
      target: parent.member,
      recursion: 1,
    });
    for (const { name, description, expires_at } of await listIfAllowed(client, path)) {
      if (String(expires_at ?? "0001").startsWith("0001")) {
        // A volume's are listed as "volume/snapshot".
        const body = kind.facts.inPool ? { description } : {};
        found.push({ address: at(String(name).replace(/^.*\//, "")), body });
      }
    }
  }
  return found;
}

import { apiPath, type Client } from "../../client/index.js";
import { KINDS } from "../../kinds/index.js";
import { initialSourceOf } from "../../kinds/storage/pool.js";
import { within } from "../../model/address.js";
import { configField, withoutMember } from "../../model/fields.js";
import { apiOf, type Found, type Kind } from "../../provider/kind.js";
import { listIfAllowed } from "../../provider/listing.js";
import type { Resource } from "../../provider/resource.js";
import { defaults, type Form, namesWithout } from "../form.js";
import type { Reader } from "../reader.js";

const isPoolDefault = defaults({ "ceph.cluster_name": "ceph", "ceph.user.name": "admin", "ceph.osd.pg_num": "32" });

export const pool: Form = {
  construct: "StoragePool",
  obstacle: namesWithout(/\s/),
  isUnsaid(label, value, { address: { name } }) {
    const [key, text] = [withoutMember(label), String(value)];
    if (key === "source") return text.endsWith(`/storage-pools/${name}`) || text.endsWith(`/disks/${name}.img`);
    if (key === "lvm.thinpool_name") return /^(LXD|Incus)ThinPool$/.test(text);
    return /^(zfs\.pool|lvm\.vg|ceph\.osd\.pool)_name$/.test(key) ? text === name : isPoolDefault(key, value);
  },
  asGiven: (id, fields) => (withoutMember(id) === configField("source") ? initialSourceOf(id, fields) : undefined),
  props: (reader) => ({ driver: reader.field("driver"), ...reader.config.mapped({ source: "source", size: "size" }) }),
};

const isVolumeDefault = defaults({
  content_type: "filesystem",
  "block.filesystem": "ext4",
  "block.mount_options": "discard",
});

const inPool = (reader: Reader) => ({
  pool: reader.pool(),
  target: reader.address.member,
  size: reader.config.take("size"),
});

export const volume: Form = {
  construct: "Volume",
  isUnsaid: isVolumeDefault,
  obstacle: ({ before }) => (before?.get("content_type") === "iso" ? "an ISO volume cannot hold a marker" : undefined),
  props: (reader) => ({ ...inPool(reader), contentType: reader.field("content_type") }),
};

export const bucket: Form = { construct: "StorageBucket", isUnsaid: isVolumeDefault, props: inPool };

export const bucketKey: Form = {
  construct: "StorageBucketKey",
  isUnsaid: (label, value) => label.endsWith("-key") || (label === "role" && value === "read-only"),
  props: (reader) => ({ bucket: reader.parent("StorageBucket"), role: reader.field("role") }),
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

function snapshotForm(kind: Kind, form: Pick<Form, "construct" | "props">): Form {
  return {
    ...form,
    obstacle: namesWithout(/[\s?+%]/),
    unlisted: (client, chosen) => lastingSnapshots(kind, client, chosen),
  };
}

export const instanceSnapshot = snapshotForm(KINDS.get("instance-snapshot"), {
  construct: "InstanceSnapshot",
  props: (reader) => ({ instance: reader.parent() }),
});

export const volumeSnapshot = snapshotForm(KINDS.get("volume-snapshot"), {
  construct: "VolumeSnapshot",
  props: (reader) => ({ volume: reader.parent("Volume") }),
});

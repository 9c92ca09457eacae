import type { Spec } from "./schema.js";

/** A resource that another one names in its spec. */
export interface Reference {
  readonly kind: string;
  readonly name: string;
  readonly pool?: string;
  readonly parent?: string;
  /** Absent: the project of the resource that refers to it. */
  readonly project?: string;
  /** Where the name stands in the spec. */
  readonly field: readonly string[];
  /** The name may be something lxdcdk does not see, such as a host interface: it orders the work but need not exist. */
  readonly optional?: boolean;
}

/** References that are spelt the same way on every kind. Names that are tokens order the work by themselves. */
export function referencesIn(spec: Spec): Reference[] {
  const profiles = (spec.profiles ?? []) as readonly string[];
  const found: Reference[] = profiles.map((name) => ({ kind: "profile", name, field: ["profiles"] }));
  found.push(...networkingReferences(spec.config ?? {}, ["config"]));
  for (const [deviceName, device] of Object.entries(spec.devices ?? {})) {
    const field = ["devices", deviceName];
    if (device.type === "nic") found.push(...networkingReferences(device, field));
    if (device.type !== "disk" || typeof device.pool !== "string") continue;
    found.push({ kind: "storage-pool", name: device.pool, field: [...field, "pool"] });
    if (typeof device.source === "string" && device.source !== "") {
      // What follows a slash is a path inside the volume.
      const [name = ""] = device.source.replace(/^custom\//, "").split("/");
      found.push({ kind: "volume", name, pool: device.pool, field: [...field, "source"] });
    }
  }
  return found;
}

const KIND_NAMED_BY_KEY: ReadonlyMap<string, string> = new Map([
  ["network", "network"],
  ["parent", "network"],
  ["security.acls", "network-acl"],
  ["dns.zone.forward", "network-zone"],
  ["dns.zone.reverse.ipv4", "network-zone"],
  ["dns.zone.reverse.ipv6", "network-zone"],
]);

function networkingReferences(keys: NonNullable<Spec["config"]>, field: readonly string[]): Reference[] {
  const found: Reference[] = [];
  for (const key of Object.keys(keys)) {
    const kind = KIND_NAMED_BY_KEY.get(key);
    const value = keys[key];
    if (kind === undefined || typeof value !== "string") continue;
    // Whatever the project of a network or a NIC, a parent or an uplink is in the default one.
    const isInDefault = key === "parent" || (key === "network" && field[0] === "config");
    const common = {
      kind,
      field: [...field, key],
      optional: key === "parent",
      ...(isInDefault && { project: "default" }),
    };
    for (const name of splitList(value)) found.push({ ...common, name });
  }
  return found;
}

/** The items of one of LXD's comma-separated lists. */
export function splitList(list: string): string[] {
  return list
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}

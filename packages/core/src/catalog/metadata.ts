// Reads what a server publishes at /1.0/metadata/configuration. The two servers name its groups differently.

/** One key of the metadata. Only `shortdesc` and `longdesc` are prose. */
export interface PublishedKey {
  readonly type?: string;
  readonly condition?: string;
  readonly shortdesc?: string;
  readonly longdesc?: string;
}

export interface Metadata {
  readonly configs?: Readonly<
    Record<string, Readonly<Record<string, { readonly keys?: readonly Readonly<Record<string, PublishedKey>>[] }>>>
  >;
}

/**
 * The published keys by group. A group is a family, such as `instance` or `nic`, and after a space its variant if it
 * has any, such as `nic bridged` or `pool zfs`. In a key, `*` stands for a name that the user chooses.
 */
export type KeyGroups = ReadonlyMap<string, ReadonlyMap<string, PublishedKey>>;

/** The first row whose pattern fits `entity/section` gives the group. */
const GROUPS: readonly (readonly [RegExp, string])[] = [
  [/^(instance|project|server)\//, "$1"],
  [/^device(?:s\/|-)(nic|gpu)[_-](\w+)/, "$1 $2"],
  [/^device(?:s\/|-)(?:unix-)?usb/, "usb"],
  [/^device(?:s\/|-)unix-(?:char|block)/, "unix"],
  [/^device(?:s\/|-)(disk|infiniband|pci|proxy|tpm|unix-hotplug)/, "$1"],
  [/^network[_-](bridge|macvlan|ovn|physical|sriov)\//, "network $1"],
  [/^network[_-]zone\/(?:common|config-options)/, "zone"],
  [/^network_(forward|integration)\//, "$1"],
  [/^network_load_balancer\//, "load-balancer"],
  [/^storage_(volume|bucket)_(\w+)\//, "$1 $2"],
  [/^storage-(\w+)\/(pool|volume|bucket)-conf/, "$2 $1"],
  [/^storage_(\w+)\//, "pool $1"],
];

const PLACEHOLDER = /(?<=^|\.)([A-Z_]{4,}|<\w+>|\{\w+\})(?=\.|$)/g;

export function keyGroupsOf({ configs = {} }: Metadata): KeyGroups {
  const groups = new Map<string, Map<string, PublishedKey>>();
  for (const [entity, sections] of Object.entries(configs)) {
    for (const [section, { keys }] of Object.entries(sections)) {
      const [pattern, template = ""] = GROUPS.find(([each]) => each.test(`${entity}/${section}`)) ?? [];
      const group = pattern?.exec(`${entity}/${section}`)?.[0].replace(pattern, template);
      if (group === undefined) continue;
      const entries = (keys ?? []).flatMap((each) => Object.entries(each));
      const named = entries.map(([key, facts]) => [key.replace(PLACEHOLDER, "*"), facts] as const);
      groups.set(group, new Map([...(groups.get(group) ?? []), ...named]));
    }
  }
  return groups;
}

export const familyOf = (group: string): string => group.replace(/ .*/, "");

/** What a key's value must be, as far as its published type says. */
export function valueTypeOf({ type = "" }: PublishedKey): "boolean" | "integer" | "text" {
  return type === "bool" ? "boolean" : type.startsWith("int") ? "integer" : "text";
}

/** The one type of instance that takes a key, if its published condition names one. */
export function instanceTypeOf({ condition = "" }: PublishedKey): "container" | "virtual-machine" | undefined {
  if (condition === "virtual machine") return "virtual-machine";
  return /^(unprivileged |OCI )?container$/.test(condition) ? "container" : undefined;
}

/** The entry of a table for a key: under its own name, or under a pattern with `*`. */
export function lookUpKey<Entry>(table: ReadonlyMap<string, Entry> | undefined, key: string): Entry | undefined {
  const exact = table?.get(key);
  if (exact !== undefined || !table) return exact;
  for (const [pattern, entry] of table) {
    const [start = "", ...rest] = pattern.split("*");
    const end = rest.at(-1);
    if (end !== undefined && key.startsWith(start) && key.endsWith(end) && key.length > start.length + end.length)
      return entry;
  }
  return undefined;
}

/** The family of the keys of a type of device. */
export const deviceFamily = (type: string): string => (type === "unix-char" || type === "unix-block" ? "unix" : type);

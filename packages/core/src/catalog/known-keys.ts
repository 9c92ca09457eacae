import { didYouMean } from "../manifest/suggest.js";
import { VOLUME_KEYS } from "./key-lists.js";

export * from "./key-lists.js";

export type KeyType =
  "boolean" | "integer" | "size" | "memory" | "cpus" | "rate" | "ipv4" | "ipv6" | "subnet4" | "subnet6" | "text";

/** The names of known keys, by type. */
export type KeyLists = { readonly [Type in KeyType]?: readonly string[] };

/** The keys of a pool that its new volumes inherit. */
export const VOLUME_DEFAULTS = prefixed("volume.", VOLUME_KEYS);

type Prefixed<Prefix extends string, Lists extends KeyLists> = {
  readonly [Type in keyof Lists & KeyType]: readonly `${Prefix}${NonNullable<Lists[Type]>[number]}`[];
};

/** The same keys, each behind a prefix. */
function prefixed<Prefix extends string, Lists extends KeyLists>(
  prefix: Prefix,
  lists: Lists,
): Prefixed<Prefix, Lists> {
  const entries = Object.entries(lists as KeyLists).map(([type, keys]) => [type, keys.map((key) => prefix + key)]);
  return Object.fromEntries(entries) as Prefixed<Prefix, Lists>;
}

/** Words from other tools, and what the servers' keys say in their place. */
const SYNONYMS = new Map(
  Object.entries({
    ram: "memory",
    mem: "memory",
    cores: "cpu",
    vcpus: "cpu",
    mac: "hwaddr",
    ip: "ipv4.address",
    quota: "size",
  }),
);

/** "Did you mean …?" for a key that is mistyped, or that has another tool's word. */
export function suggestKey(key: string, known: readonly string[]): string | undefined {
  const translated = key.replace(/[^.]+/g, (word) => SYNONYMS.get(word) ?? word);
  return didYouMean(known.includes(translated) ? translated : key, known);
}

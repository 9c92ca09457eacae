import {
  BOOLEAN,
  CPU_SET,
  type Grammar,
  grammarOf,
  INTEGER,
  KEY_PATTERNS,
  type KeyLists,
  type KeyType,
  lookUpKey,
  SIZE,
  suggestKey,
} from "../catalog/index.js";
import type { Text } from "../manifest/index.js";
import { describeValue } from "../synth/values.js";
import { isAddressList, isGatewayCidr } from "./addresses.js";

/** The value of one of LXD's keys. Numbers and booleans become strings. */
export type ConfigValue = string | number | boolean;

/** What the servers accept for each type of key. */
const TYPES: Readonly<Record<Exclude<KeyType, "text">, Grammar>> = {
  boolean: BOOLEAN,
  integer: INTEGER,
  size: SIZE,
  memory: {
    test: (value) => SIZE.test(value) || /^\d+%$/.test(value),
    expected: 'a size such as "2GiB", or a share such as "50%"',
  },
  cpus: CPU_SET,
  rate: {
    test: (value) => /^\d+(bit|[kMGTPE]bit|[KMGTPE]ibit)?$/.test(value),
    expected: 'a bit rate such as "100Mbit"',
  },
  ipv4: { test: isAddressList(4), expected: 'an IPv4 address such as "10.0.0.2"' },
  ipv6: { test: isAddressList(6), expected: 'an IPv6 address such as "fd42::2"' },
  subnet4: {
    test: isGatewayCidr(4),
    expected: '"auto", "none", or a host\'s address with its prefix length such as "10.0.0.1/24"',
  },
  subnet6: {
    test: isGatewayCidr(6),
    expected: '"auto", "none", or a host\'s address with its prefix length such as "fd42::1/64"',
  },
};

interface ValueTypes {
  boolean: boolean | string;
  integer: number | string;
  size: number | string;
  memory: number | string;
  cpus: number | string;
  rate: number | string;
  ipv4: string;
  ipv6: string;
  subnet4: string;
  subnet6: string;
  text: ConfigValue;
}

declare global {
  /** The keys of the user's own server by family, once the file that `lxdcdk types` writes is part of the program. */
  interface LxdcdkServerKeys {}
}

/** An object whose known keys editors complete. It takes any other key too, unless the server's own keys are declared. */
export type ConfigOf<Lists extends KeyLists, Family extends string> = Family extends keyof LxdcdkServerKeys
  ? LxdcdkServerKeys[Family]
  : {
      readonly [Type in keyof Lists & KeyType as NonNullable<Lists[Type]>[number]]?: ValueTypes[Type];
    } & { readonly [key: string]: ConfigValue | undefined };

export interface KeyTable {
  /** As in `instance` or `nic`. */
  readonly family: string;
  readonly types: ReadonlyMap<string, KeyType>;
}

export function keyTable(family: string, ...lists: readonly KeyLists[]): KeyTable {
  const entries = lists.flatMap((list) => Object.entries(list) as [KeyType, readonly string[]][]);
  return { family, types: new Map(entries.flatMap(([type, keys]) => keys.map((key) => [key, type] as const))) };
}

export interface Finding {
  readonly level: "error" | "warn" | "warnOfKey";
  readonly message: string;
  readonly mend?: string;
}

const PATTERNS = new Map(KEY_PATTERNS.map((pattern) => [pattern, true]));

/** A byte count too small for any memory or disk. The server accepts it, and then fails to start the instance without saying why. */
const FEW_BYTES = /^[1-9]\d{0,5}$/;

/** The word that some keys take besides the values of their type. */
const WORDS = new Map([
  ["boot.autostart", "last-state"],
  ["vlan", "none"],
]);

/** A known key's value must fit its type. An unknown key may just be newer than the table. */
export function checkKey({ family, types }: KeyTable, key: string, value: Text): Finding | undefined {
  if (key.startsWith("user.")) return undefined;
  const type = types.get(key);
  if (type === undefined && !lookUpKey(PATTERNS, key.replace(/^volume\./, ""))) {
    const message = `"${key}" is not a known key, and is passed on as it is.`;
    return { level: "warnOfKey", message, mend: suggestKey(key, [...types.keys()]) };
  }
  if (typeof value !== "string" || value === "") return undefined;
  if (type === undefined || type === "text") {
    const grammar = grammarOf(family, key);
    if (!grammar || grammar.test(value)) return undefined;
    return { level: "warnOfKey", message: `Expected ${grammar.expected}, but got ${describeValue(value)}.` };
  }
  if ((type === "memory" || (type === "size" && key === "size")) && FEW_BYTES.test(value)) {
    return { level: "warn", message: `With no unit, this is ${value} bytes.`, mend: `Add one, as in "${value}MiB".` };
  }
  const word = WORDS.get(key) ?? (family === "pool" && key === "size" && value === "max" ? value : undefined);
  if (TYPES[type].test(value) || value === word) return undefined;
  const expected = `${TYPES[type].expected}${word ? `, or "${word}"` : ""}`;
  return { level: "error", message: `Expected ${expected}, but got ${describeValue(value)}.` };
}

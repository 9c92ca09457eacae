import { familyOf, type KeyGroups, keyGroupsOf, type Metadata } from "@lxdcdk/core/catalog";
import { apiPath, type ServerInfo, unlessCode } from "../client/index.js";
import { KEY_TABLE } from "./key-table.js";
import type { Query } from "./live.js";

// The keys that the servers know: from lxdcdk's table, and from a server's own metadata.

export interface KnownKey {
  readonly type?: string;
  /** The one type of instance that takes it. */
  readonly only?: string;
  /** The API extension that brought it. */
  readonly extension?: string;
  /** `new`: the oldest release in the table lacks it. `old`: the newest does. */
  readonly age?: string;
}

type Flavor = ServerInfo["flavor"];
type Keys = ReadonlyMap<string, KnownKey>;

export const FLAVOR_NAMES = { lxd: "LXD", incus: "Incus" } as const;
const parsed = new Map<string, Keys>();

/** The keys in lxdcdk's table of a group, or of all the groups of a family. Those that were never published are in each. */
export function knownKeys(flavor: Flavor, group: string): Keys {
  const cached = parsed.get(`${flavor} ${group}`);
  if (cached) return cached;
  const { published, unpublished } = KEY_TABLE[flavor];
  const texts = [
    ...Object.entries(unpublished).filter(([family]) => family === familyOf(group)),
    ...Object.entries(published).filter(([name]) => name === group || familyOf(name) === group),
  ];
  const entries = texts
    .flatMap(([, text]) => text.split(" ").filter(Boolean))
    .map((text): [string, KnownKey] => {
      const [key = "", type, only, extension, age] = text.split(":").map((part) => part || undefined);
      return [key, { type, only, extension, age }];
    });
  const keys = new Map(entries);
  parsed.set(`${flavor} ${group}`, keys);
  return keys;
}

export function unpublishedKeys(flavor: Flavor, family: string): Keys {
  const text = Object.entries(KEY_TABLE[flavor].unpublished).find(([name]) => name === family)?.[1] ?? "";
  return new Map(
    text
      .split(" ")
      .filter(Boolean)
      .map((key) => [key, {}]),
  );
}

export const publishedKeys: Query<KeyGroups> = {
  id: "metadata",
  run: async (client) =>
    keyGroupsOf((await unlessCode(client.find<Metadata>(apiPath(["metadata", "configuration"])), "forbidden")) ?? {}),
};

export const titleOfServer = ({ flavor, version }: ServerInfo): string => `${FLAVOR_NAMES[flavor]} ${version}`;

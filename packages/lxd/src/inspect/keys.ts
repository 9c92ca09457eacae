import { familyOf, valueTypeOf } from "@lxdcdk/core/catalog";
import type { Client, Remotes } from "../client/index.js";
import { KEY_TABLE } from "../model/key-table.js";
import { knownKeys, publishedKeys, titleOfServer, unpublishedKeys } from "../model/keys.js";

/** The keys that one server takes. */
export interface ServerKeys {
  /** As in "Incus 7.0.2". */
  readonly server: string;
  /** By family, such as `instance` or `nic`. In a key, `*` stands for a name that the user chooses. */
  readonly families: Readonly<Record<string, readonly ServerKey[]>>;
}

export interface ServerKey {
  readonly key: string;
  /** `boolean`, `integer` or `text`. */
  readonly type: string;
  /** In the server's own words. Empty where it publishes none. */
  readonly description: string;
}

/** Takes each group of keys from the server's metadata, or from lxdcdk's table if the server does not publish it. */
export async function keysOfServer(client: Client, remotes: Remotes): Promise<ServerKeys> {
  const { server } = client;
  const published = [...(await publishedKeys.run(client, remotes))];
  const table = KEY_TABLE[server.flavor];
  const groups = [
    ...published.map(([group]) => group),
    ...Object.keys(table.published),
    ...Object.keys(table.unpublished),
  ];
  const keysOf = (family: string): ServerKey[] => {
    const own = published.flatMap(([group, keys]) => (familyOf(group) === family ? [...keys] : []));
    const unlisted = Object.keys(table.published).filter(
      (group) => familyOf(group) === family && !published.some(([each]) => each === group),
    );
    const known = [
      unpublishedKeys(server.flavor, family),
      ...unlisted.map((group) => knownKeys(server.flavor, group)),
    ].flatMap((keys) => [...keys]);
    const all = [
      { key: "user.*", type: "text", description: "" },
      ...known.flatMap(([key, { type = "text", extension }]) =>
        !extension || server.extensions.has(extension) ? { key, type, description: "" } : [],
      ),
      ...own.map(([key, facts]) => ({
        key,
        type: valueTypeOf(facts),
        description: [facts.shortdesc, facts.longdesc].filter(Boolean).join("\n\n"),
      })),
      // A pool has the keys of its volumes too, as their defaults.
      ...(family === "pool" ? keysOf("volume").map((each) => ({ ...each, key: `volume.${each.key}` })) : []),
    ];
    return [...new Map(all.map((each) => [each.key, each])).values()].sort((one, other) =>
      one.key < other.key ? -1 : 1,
    );
  };
  const families = [...new Set(groups.map(familyOf))].sort();
  return {
    server: titleOfServer(server),
    families: Object.fromEntries(families.map((family) => [family, keysOf(family)])),
  };
}

// Writes the tables of known keys from the servers' metadata. It keeps names, types and conditions, and none of the prose.
//   npx tsx scripts/keys/generate.ts --lxd VERSION=SOURCE… --incus VERSION=SOURCE… --extensions FLAVOR=FILE…
// A source is the unix socket of a running daemon, or a file with its metadata. Give the newest release last. The file
// of extensions is the server's doc/api-extensions.md, which tells with which extension each key came.
import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import {
  familyOf,
  instanceTypeOf,
  type KeyGroups,
  keyGroupsOf,
  type Metadata,
  type PublishedKey,
  valueTypeOf,
} from "../../packages/core/src/catalog/metadata.js";
import { connectSocket } from "../../packages/lxd/src/client/index.js";
import { EXTENSIONS, TYPES, UNPUBLISHED, UNTYPED } from "./by-hand.js";

const REPOSITORY = join(import.meta.dirname, "../..");
const HEADER = "// Written by scripts/keys/generate.ts from the metadata of LXD and Incus. Do not edit it.\n\n";
const FLAVORS = ["lxd", "incus"] as const;

const list = { type: "string", multiple: true, default: [] as string[] } as const;
const { values } = parseArgs({ options: { lxd: list, incus: list, extensions: list } });
const pairsOf = (given: readonly string[]): [string, string][] =>
  given.map((it) => [it.replace(/=.*/s, ""), it.replace(/^.*?=/s, "")]);

async function metadataOf(source: string): Promise<Metadata> {
  if (!statSync(source).isSocket()) return JSON.parse(readFileSync(source, "utf8"));
  const client = await connectSocket(source);
  return client.get<Metadata>("/1.0/metadata/configuration").finally(() => client.close());
}

type Keys = Map<string, PublishedKey[]>;

function merged(releases: readonly KeyGroups[]): Map<string, Keys> {
  const groups = new Map<string, Keys>();
  for (const [group, keys] of releases.flatMap((each) => [...each])) {
    const all: Keys = groups.get(group) ?? new Map();
    for (const [key, facts] of keys) {
      if (!/^(volatile\.|user\.\*|security\.size$)/.test(key))
        all.set(key, [...(all.get(key) ?? []), UNTYPED.test(key) ? { ...facts, type: "string" } : facts]);
    }
    groups.set(group, all);
  }
  return groups;
}

/** What all releases agree on. */
function common<Fact>(facts: readonly Fact[]): Fact | undefined {
  return new Set(facts).size === 1 ? facts[0] : undefined;
}

/** For each key that the list of extensions names in backticks, the first extension that does. */
function extensionsByKey(file: string | undefined): Map<string, string> {
  const first = new Map<string, string>();
  for (const section of file ? readFileSync(file, "utf8").split(/^## /m).slice(1) : []) {
    const [extension, ...keys] = [...section.matchAll(/`([\w.:-]+)`/g)].map(([, word = ""]) =>
      word.replace(/^.*:/, ""),
    );
    for (const key of keys) if (extension && key.includes(".") && !first.has(key)) first.set(key, extension);
  }
  return first;
}

const tables = await Promise.all(
  FLAVORS.map(async (flavor) => {
    const sources = pairsOf(values[flavor]);
    if (sources.length === 0) throw new Error(`Give --${flavor} VERSION=SOURCE.`);
    const releases = await Promise.all(sources.map(async ([, source]) => keyGroupsOf(await metadataOf(source))));
    const groups = merged(releases);
    const extensions = extensionsByKey(new Map(pairsOf(values.extensions)).get(flavor));
    return { flavor, version: sources.at(-1)?.[0], releases, groups, extensions };
  }),
);

function serverTable({ flavor, version, releases, groups, extensions }: (typeof tables)[number]): object {
  const spell = (group: string, [key, facts]: [string, PublishedKey[]]): string => {
    const isIn = releases.flatMap((release) => release.get(group)?.has(key) ?? []);
    const age = !isIn[0] ? "new" : !isIn.at(-1) ? "old" : undefined;
    const isOfAnyRelease = UNPUBLISHED[flavor][familyOf(group)]?.includes(key);
    const extension =
      EXTENSIONS[flavor].find(([keys]) => keys.test(`${group}:${key}`))?.[1] ??
      (isOfAnyRelease ? undefined : extensions.get(key));
    const [type = "text", only] = [common(facts.map(valueTypeOf)), common(facts.map(instanceTypeOf))];
    return [key, type === "text" ? "" : type, only, extension, age].join(":").replace(/:+$/, "");
  };
  const published = [...groups].map(([group, keys]) => [
    group,
    [...keys]
      .map((entry) => spell(group, entry))
      .sort()
      .join(" "),
  ]);
  const unpublished = Object.entries(UNPUBLISHED[flavor]).map(([family, keys]) => [family, keys.toSorted().join(" ")]);
  return { version, published: Object.fromEntries(published.sort()), unpublished: Object.fromEntries(unpublished) };
}

/** The keys of some families on either server, by the type that synthesis checks. */
function listsOf(families: readonly string[]): object {
  const types = new Map<string, string[]>();
  for (const { flavor, groups } of tables) {
    for (const family of families)
      for (const key of UNPUBLISHED[flavor][family] ?? []) types.set(key, types.get(key) ?? []);
    for (const [key, facts] of [...groups].flatMap(([group, keys]) =>
      families.includes(familyOf(group)) ? [...keys] : [],
    ))
      types.set(key, [...(types.get(key) ?? []), ...facts.map(valueTypeOf)]);
  }
  const byHand = Object.entries(TYPES[families[0] ?? ""] ?? {});
  const lists: Record<string, string[]> = {};
  for (const [key, found] of [...types].filter(([key]) => !key.includes("*")).sort()) {
    const type = byHand.find(([, keys]) => keys.includes(key))?.[0] ?? common(found) ?? "text";
    lists[type] = [...(lists[type] ?? []), key];
  }
  return Object.fromEntries(Object.entries(lists).sort());
}

const FAMILIES = {
  INSTANCE: ["instance"],
  DISK: ["disk"],
  GPU: ["gpu"],
  INFINIBAND: ["infiniband"],
  NIC: ["nic"],
  PCI: ["pci"],
  PROXY: ["proxy"],
  TPM: ["tpm"],
  UNIX: ["unix", "unix-hotplug"],
  USB: ["usb"],
  NETWORK: ["network"],
  PROJECT: ["project"],
  POOL: ["pool"],
  VOLUME: ["volume"],
  ZONE: ["zone"],
  FORWARD: ["forward"],
  LOAD_BALANCER: ["load-balancer"],
};

/** Fills lines, since the formatter would give each name its own. */
function wrapped(lists: object): string {
  const lines = Object.entries(lists).map(([type, keys]: [string, string[]]) => {
    const rows =
      keys
        .map((key) => `"${key}",`)
        .join(" ")
        .match(/\S.{0,114}(?= |$)/g) ?? [];
    return `  ${type}: [\n${rows.map((row) => `    ${row}\n`).join("")}  ],\n`;
  });
  return `{\n${lines.join("")}}`;
}

const allKeys = tables.flatMap(({ flavor, groups }) => [
  ...[...groups.values()].flatMap((keys) => [...keys.keys()]),
  ...Object.values(UNPUBLISHED[flavor]).flat(),
]);
const patterns = [...new Set(["user.*", ...allKeys.filter((key) => key.includes("*"))])].sort();

const files = {
  "packages/core/src/catalog/key-lists.ts": Object.entries(FAMILIES)
    .map(
      ([name, families]) =>
        `// biome-ignore format: a list of names\nexport const ${name}_KEYS = ${wrapped(listsOf(families))} as const;\n`,
    )
    .concat(
      `/** The keys of any family in which \`*\` stands for a name that the user chooses. */\nexport const KEY_PATTERNS = ${JSON.stringify(patterns)};\n`,
    )
    .join("\n"),
  "packages/lxd/src/model/key-table.ts": `/** Each key is written as \`name:type:instance type:extension:age\`. */\nexport const KEY_TABLE = ${JSON.stringify(Object.fromEntries(tables.map((it) => [it.flavor, serverTable(it)])), undefined, 2)};\n`,
};
for (const [file, text] of Object.entries(files)) writeFileSync(join(REPOSITORY, file), HEADER + text);
execFileSync("npx", ["biome", "format", "--write", ...Object.keys(files)], { cwd: REPOSITORY, stdio: "inherit" });

import {
  BOOLEAN,
  familyOf,
  grammarOf,
  INTEGER,
  instanceTypeOf,
  lookUpKey,
  suggestKey,
  valueTypeOf,
} from "@lxdcdk/core/catalog";
import type { ServerInfo } from "../../client/index.js";
import { compareVersions } from "../../model/collections.js";
import { KEY_TABLE } from "../../model/key-table.js";
import {
  FLAVOR_NAMES,
  type KnownKey,
  knownKeys,
  publishedKeys,
  titleOfServer,
  unpublishedKeys,
} from "../../model/keys.js";
import type { Diagnostic, Proposal } from "../../provider/proposal.js";
import type { Graph } from "../../provider/resource.js";

// Judges one key and its value, by lxdcdk's table and the server's own metadata.

function isNewerThanTable({ flavor, version }: ServerInfo): boolean {
  return compareVersions(version.split(".").slice(0, 2).join("."), KEY_TABLE[flavor].version) > 0;
}

/** A refusal, unless the server is newer than lxdcdk, and so may have learnt to take it. */
export function refusedBy(server: ServerInfo, diagnostic: Diagnostic): Proposal {
  return isNewerThanTable(server) ? { warning: diagnostic } : { refusal: diagnostic };
}

/** A key with its value, which is absent where a plan may not show it or cannot know it. */
export interface Setting {
  /** As in `instance` or `nic bridged`. */
  readonly group: string;
  readonly key: string;
  readonly value?: string;
  /** What messages call the key. */
  readonly field: string;
  /** The type of the instance that has it. */
  readonly instanceType?: string;
}

export function judge(graph: Graph, given: Setting): Proposal {
  // A message cuts a long value short, after which a secret in it would not be recognised.
  const setting = graph.secrets.areIn(given.value) ? { ...given, value: undefined } : given;
  const { group, key, field } = setting;
  const { server } = graph;
  // A pool has the keys of its volumes too, as their defaults.
  const isDefault = familyOf(group) === "pool" && key.startsWith("volume.");
  if (key.startsWith("user.")) return {};
  const [own, name] = isDefault ? [group.replace("pool", "volume"), key.slice("volume.".length)] : [group, key];
  const family = familyOf(own);
  const inFamily = lookUpKey(knownKeys(server.flavor, family), name);
  const hasGroup = own !== family && Object.hasOwn(KEY_TABLE[server.flavor].published, own);
  const inGroup = hasGroup ? lookUpKey(knownKeys(server.flavor, own), name) : inFamily;
  const isSure =
    inGroup &&
    !isNewerThanTable(server) &&
    (inGroup.extension ? server.extensions.has(inGroup.extension) : !inGroup.age);
  if (isSure) return judgeValue(server, setting, inGroup);

  // The metadata is large, so it is read only for a key that the table leaves in doubt.
  const metadata = graph.query(publishedKeys);
  const groups = [...(metadata ?? [])].filter(([each]) => (hasGroup ? each === own : familyOf(each) === family));
  const [published] = groups.flatMap(([, keys]) => lookUpKey(keys, name) ?? []);
  if (published)
    return judgeValue(server, setting, inFamily ?? { type: valueTypeOf(published), only: instanceTypeOf(published) });

  const title = titleOfServer(server);
  if (inGroup?.extension && !server.extensions.has(inGroup.extension))
    return {
      warning: { field, message: `${title} may not know this key: it lacks the API extension ${inGroup.extension}.` },
    };
  if (inGroup) {
    // Without metadata, the server is older than any in the table.
    const isUnlisted =
      groups.length > 0 ? !lookUpKey(unpublishedKeys(server.flavor, family), name) : inGroup.age === "new";
    return isUnlisted
      ? { warning: { field, message: `${title} may not know this key, which other releases have.` } }
      : judgeValue(server, setting, inGroup);
  }
  if (inFamily)
    return {
      warning: {
        field,
        message: `${title} does not list this key for the ${family} type "${own.slice(family.length + 1)}".`,
      },
    };
  const other = server.flavor === "lxd" ? "incus" : "lxd";
  const suggestion = suggestKey(
    key,
    [...knownKeys(server.flavor, family).keys()].map((each) => (isDefault ? `volume.${each}` : each)),
  );
  const mend = lookUpKey(knownKeys(other, family), name)
    ? `Only ${FLAVOR_NAMES[other]} has it.`
    : (suggestion ?? 'A key of your own must start with "user.".');
  return refusedBy(server, { field, message: `${title} has no key "${key}".`, mend });
}

function judgeValue(
  server: ServerInfo,
  { group, key, value, field, instanceType }: Setting,
  known: KnownKey,
): Proposal {
  const only = known.only ?? (/^security\.(secureboot|csm)$/.test(key) ? "virtual-machine" : undefined);
  if (group === "instance" && only && instanceType && only !== instanceType) {
    const diagnostic = {
      field,
      message: `Only a ${only.replace("-", " ")} has this key.`,
      mend: "Remove it, or put it in a profile.",
    };
    // The condition is documentation, and only a container has been held to the servers' own checks.
    return instanceType === "container" ? refusedBy(server, diagnostic) : { warning: diagnostic };
  }
  const grammar = grammarOf(familyOf(group), key) ?? { boolean: BOOLEAN, integer: INTEGER }[known.type ?? ""];
  if (value === undefined || !grammar || grammar.test(value)) return {};
  const shown = JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
  const diagnostic = { field, message: `Expected ${grammar.expected}, but got ${shown}.` };
  return grammar.isUsual ? { warning: diagnostic } : refusedBy(server, diagnostic);
}

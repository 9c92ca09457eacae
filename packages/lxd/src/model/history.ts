import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { MANIFEST_LIMITS, type Manifest, parseManifest, sortKeys } from "@lxdcdk/core/manifest";
import * as z from "zod/mini";
import { type Address, DEFAULT_PROJECT, tagOf } from "./address.js";
import type { Config } from "./body.js";
import { oncePer } from "./collections.js";
import type { Live, ServerState } from "./live.js";

// A stack's history is a profile that no instance uses. Its values are gzip in base64, whose checksum reveals an edit.

export const HISTORY_VERSION = 1;

/** Incus takes at most 1 MiB in a request, and every plan reads the history with the other profiles. */
export const HISTORY_LIMITS = { entries: 50, changes: 50, manifests: 5, manifestBytes: 128 * 1024 } as const;

const VERSION_KEY = "user.lxdcdk-history.version";
const LOG_KEY = "user.lxdcdk-history.log";
const manifestKey = (digest: string): string => `user.lxdcdk-history.manifest.${digest}`;
const LONGEST_LOG = 16 * 1024 * 1024;

/** The code that a deploy came from. */
export interface Checkout {
  /** `null`: the app is not in a git repository. */
  readonly commit: string | null;
  /** The working tree differed from that commit. */
  readonly dirty: boolean;
}

/** Who last wrote to a stack, when, and from which code. */
export interface HistoryHeading extends Checkout {
  /** Counts from 1. */
  readonly number: number;
  /** `destroy` is that of a part of the stack. */
  readonly command: "deploy" | "rollback" | "destroy";
  /** When it began, by the server's clock. */
  readonly time: string;
  readonly user: string;
  readonly host: string;
  /** `unfinished`: it is still running, or was killed. */
  readonly outcome: "succeeded" | "failed" | "unfinished";
}

export interface RecordedChange {
  readonly action: string;
  readonly path: string;
  readonly status: "done" | "failed" | "skipped" | "unknown";
}

/** What a rollback goes back to. `to` and `from` are the numbers of entries. */
export interface RollbackRecord {
  readonly to: number;
  /** The newest entry when it was first tried. */
  readonly from: number;
  readonly data: boolean;
}

export interface StoredEntry extends HistoryHeading {
  /** The first few, with the failed ones in front. */
  readonly changes: readonly RecordedChange[];
  readonly changeCount: number;
  /** The name of the snapshots that it took. */
  readonly snapshot?: string;
  readonly rollback?: RollbackRecord;
  /** The construct paths that it changed, each as the old one and the new. */
  readonly moves?: readonly (readonly [from: string, to: string])[];
  /** The digest of the manifest that it left deployed. */
  readonly manifest?: string;
}

export interface History {
  /** Oldest first. Empty where there is none, or it cannot be read. */
  readonly entries: readonly StoredEntry[];
  readonly unreadable?: "damaged" | "newer";
  /** The profile's config. */
  readonly config: Config;
}

const [text, count] = [z.string(), z.int().check(z.nonnegative())];

export const checkoutSchema = z.object({
  commit: z.nullable(text.check(z.regex(/^[\da-f]{40,64}$/))),
  dirty: z.boolean(),
});

const logSchema: z.ZodMiniType<StoredEntry[]> = z.array(
  z.extend(checkoutSchema, {
    number: count,
    command: z.enum(["deploy", "rollback", "destroy"]),
    time: z.iso.datetime(),
    user: text,
    host: text,
    outcome: z.enum(["succeeded", "failed", "unfinished"]),
    changes: z.array(z.object({ action: text, path: text, status: z.enum(["done", "failed", "skipped", "unknown"]) })),
    changeCount: count,
    snapshot: z.optional(text),
    rollback: z.optional(z.object({ to: count, from: count, data: z.boolean() })),
    moves: z.optional(z.array(z.tuple([text, text]))),
    manifest: z.optional(text),
  }),
);

export function historyName(stack: string, home: string): string {
  return `lxdcdk-history-${tagOf(home, stack)}`;
}

export function isHistory({ kind, name }: Pick<Address, "kind" | "name">): boolean {
  return kind === "profile" && /^lxdcdk-history-[\da-f]{12}$/.test(name);
}

/** A project without profiles of its own has its histories in the default one. */
export function historyProfilesOf({ histories = [] }: ServerState, stack: string, home: string): Live[] {
  const name = historyName(stack, home);
  return [...new Set([home, DEFAULT_PROJECT])].flatMap((project) =>
    histories.filter(({ address }) => address.name === name && address.project === project),
  );
}

const NO_HISTORY: History = { entries: [], config: {} };

export function historyOf(state: ServerState, stack: string, home: string): History {
  const [profile] = historyProfilesOf(state, stack, home);
  return profile ? parseHistory(profile) : NO_HISTORY;
}

const parseHistory = oncePer(({ body }: Live): History => {
  const config = body.config ?? {};
  const version = Number(config[VERSION_KEY]);
  if (version > HISTORY_VERSION) return { ...NO_HISTORY, unreadable: "newer" };
  const entries = unpack(config[LOG_KEY], LONGEST_LOG, (json) => logSchema.parse(JSON.parse(json)));
  return entries && version === HISTORY_VERSION ? { entries, config } : { ...NO_HISTORY, unreadable: "damaged" };
});

export function digestOfManifest(manifest: Manifest): string {
  return createHash("sha256")
    .update(JSON.stringify(sortKeys(manifest)))
    .digest("hex")
    .slice(0, 32);
}

export function keepsManifestOf({ config }: History, { manifest }: StoredEntry): boolean {
  return manifest !== undefined && manifestKey(manifest) in config;
}

/** The manifest that an entry left deployed, unless the history no longer has it as it was. */
export function manifestOf({ config }: History, { manifest: digest }: StoredEntry): Manifest | undefined {
  const manifest = digest && unpack(config[manifestKey(digest)], MANIFEST_LIMITS.bytes, parseManifest);
  return manifest && digestOfManifest(manifest) === digest ? manifest : undefined;
}

/** The history with an entry added or brought up to date, less what is past the limits. `manifest` is that entry's. */
export function withEntry({ entries: former, config }: History, entry: StoredEntry, manifest?: Manifest): History {
  const all = [...former.filter(({ number }) => number !== entry.number), entry];
  const packed = manifest && pack(manifest);
  const fits = packed !== undefined && packed.length <= HISTORY_LIMITS.manifestBytes;
  const available = fits && entry.manifest ? { ...config, [manifestKey(entry.manifest)]: packed } : config;
  const newest = [...new Set(all.toReversed().flatMap(({ manifest }) => manifest ?? []))];
  const keys = newest.slice(0, HISTORY_LIMITS.manifests).map(manifestKey);
  // A long run of failures must not push out the deploy that a rollback would go back to.
  const lastSuccess = all.findLast(({ outcome }) => outcome === "succeeded");
  const entries = all.filter((each, index) => index >= all.length - HISTORY_LIMITS.entries || each === lastSuccess);
  const manifests = Object.entries(available).filter(([key]) => keys.includes(key));
  return {
    entries,
    config: { ...Object.fromEntries(manifests), [VERSION_KEY]: String(HISTORY_VERSION), [LOG_KEY]: pack(entries) },
  };
}

function pack(data: unknown): string {
  return gzipSync(JSON.stringify(data)).toString("base64");
}

function unpack<Parsed>(stored = "", maxOutputLength: number, parse: (json: string) => Parsed): Parsed | undefined {
  try {
    return parse(gunzipSync(Buffer.from(stored, "base64"), { maxOutputLength }).toString());
  } catch {
    return undefined;
  }
}

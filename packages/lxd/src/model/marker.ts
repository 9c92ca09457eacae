import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import {
  COMMAND_IMPACTS,
  fits,
  isDeeperThan,
  type Json,
  type Lifecycle,
  lifecycleSchema,
  MANIFEST_LIMITS,
  type ResourceOptions,
  sortKeys,
  type Value,
} from "@lxdcdk/core/manifest";
import * as z from "zod/mini";
import { type Address, keyOf, sameAddress } from "./address.js";
import type { Body } from "./body.js";
import { merged } from "./collections.js";
import { type Command, commandSchema, type RecordedCommands, recordedCommandsSchema } from "./command.js";
import { type FieldId, type Fields, isServerKey, looksLikeCredential, sameData } from "./fields.js";

export const MARKER_KEY = "user.lxdcdk";
export const MARKER_VERSION = 1;
/** Incus refuses requests over 1 MiB, and the marker shares its request with the resource. */
export const MARKER_LIMIT = 256 * 1024;

/** In place of a checksum: the field holds a secret, of which nothing is recorded. */
export const SECRET = "secret";

/** What a stack records on each resource that it owns. */
export interface Marker {
  readonly v: typeof MARKER_VERSION;
  /** The name of the app, if it has one. */
  readonly app?: string;
  readonly stack: string;
  /** The stack's home project. */
  readonly home: string;
  readonly path: string;
  /** The resource's own address, which tells it from a copy. */
  readonly at: Address;
  /** A checksum of each declared field, which tells an edit to the code from drift. */
  readonly declared: Readonly<Record<string, string>>;
  /** What was there without being declared. `null` stands for a value that is left alone but not recorded. */
  readonly baseline?: Readonly<Record<string, Json>>;
  /** Declared values that the server was seen to store in another way, and how. */
  readonly stored?: Readonly<Record<string, readonly [declared: string, stored: string]>>;
  readonly image?: string;
  /** The declared aliases of an image that keeps drift, which tell them from those that were added by hand. */
  readonly aliases?: readonly string[];
  readonly running?: boolean | "unmanaged";
  readonly stopTimeout?: number;
  readonly disposable?: true;
  /** What a health check runs, so that `status` needs no code. */
  readonly check?: Command;
  /** A guest resource's commands as they were deployed. A plan runs `read` only if the code still has the same one. */
  readonly commands?: RecordedCommands;
  /** What the removal of a guest resource or an API resource does. Absent: it is `none`. */
  readonly removalImpact?: ResourceOptions["removalImpact"];
  /** How the last run of a command with `captureOutput` ended. */
  readonly result?: { readonly output: string; readonly exitCode: number };
  readonly lifecycle?: Lifecycle;
  /** The stack refuses a destroy. */
  readonly protectsStack?: true;
  /** Construct paths from `addDependency`, so that a destroy without the code can reverse them. */
  readonly dependsOn?: readonly string[];
  readonly retained?: true;
  /** For each key or device: instances that last started at or before this time still run with its old value. */
  readonly awaitingRestart?: Readonly<Record<string, string>>;
  readonly unfinished?: Unfinished;
  readonly turn?: TurnStage;
  readonly kept?: Kept;
  /** The id of the rollback that has restored or made the resource, and so does not do that again when it resumes. */
  readonly rollback?: string;
}

/** The record of an instance that a rebuild keeps. It counts once the instance has the name `as`. */
export interface Kept {
  readonly as: string;
  /** The name that it had in service, which the markers of its files and commands still have. */
  readonly from: string;
  /** The time of the history's newest entry before it was taken out of service. */
  readonly after?: string;
  /** A rollback took it out of service, to put an older one back. */
  readonly inRollback?: true;
  /** The values that it had in the fields that were stripped. `null` is unset. */
  readonly fields: Readonly<Record<string, Json>>;
}

export function isKeptAt({ name }: Address, marker: Marker | undefined): boolean {
  return marker?.kept?.as === name;
}

/**
 * How far an instance is in a turn, which spans its own change and those inside it. `new`: it has never been in
 * service. `drained`: the hooks before the turn are done, and none after it has started. `open`: any other moment.
 */
export type TurnStage = "new" | "open" | "drained";

/** Work that takes several writes. The first one sets this, and the last clears it. */
export interface Unfinished {
  /** The baseline is still to be taken. */
  readonly create?: true;
  readonly movingTo?: Address;
  /** The instance has yet to start and be healthy. `again`: it was running before, so no other may restart until then. */
  readonly boot?: "first" | "again";
  /** A profile's values from before an edit that some of its instances may have rejected. */
  readonly propagate?: Readonly<Record<string, Json>>;
  /** The command has yet to run. */
  readonly run?: true;
  /** The resource was made only to see whether the server accepts it, and holds no data. */
  readonly trial?: true;
  /** The MAC addresses and cloud-init id to put back, since the server renews them in a move or a rename. */
  readonly identity?: Readonly<Record<string, Json>>;
  /** The id of the rollback for which the command has yet to run. */
  readonly rollback?: string;
  /** The hook before a backup has run, and the one after it has not. */
  readonly quiesced?: true;
  /** A rollback has begun to restore the instance or its volumes, and has not restored its root disk. */
  readonly restore?: true;
}

/** A marker with no unfinished work has no such record at all. */
export function unlessEmpty(unfinished: Unfinished): Unfinished | undefined {
  return Object.values(unfinished).some((value) => value !== undefined) ? unfinished : undefined;
}

const text = z.string();
const optionalText = z.optional(text);
const flag = z.optional(z.literal(true));
const fieldValues = z.record(
  text,
  z.custom<Json>((value) => !isDeeperThan(MANIFEST_LIMITS.depth, value)),
);
const values = z.optional(fieldValues);
export const addressSchema = z.object({
  kind: text,
  project: optionalText,
  pool: optionalText,
  member: optionalText,
  parent: optionalText,
  name: text,
});

const markerSchema: z.ZodMiniType<Marker> = z.object({
  v: z.literal(MARKER_VERSION),
  app: optionalText,
  stack: text,
  home: text,
  path: text,
  at: addressSchema,
  declared: z.record(text, text),
  baseline: values,
  stored: z.optional(z.record(text, z.tuple([text, text]))),
  image: optionalText,
  aliases: z.optional(z.array(text)),
  running: z.optional(z.literal([true, false, "unmanaged"])),
  stopTimeout: z.optional(z.number()),
  disposable: flag,
  check: z.optional(commandSchema),
  commands: z.optional(recordedCommandsSchema),
  removalImpact: z.optional(z.enum(COMMAND_IMPACTS)),
  result: z.optional(z.object({ output: text, exitCode: z.number() })),
  lifecycle: z.optional(lifecycleSchema),
  protectsStack: flag,
  dependsOn: z.optional(z.array(text)),
  retained: flag,
  awaitingRestart: z.optional(z.record(text, text)),
  unfinished: z.optional(
    z.object({
      create: flag,
      movingTo: z.optional(addressSchema),
      boot: z.optional(z.enum(["first", "again"])),
      propagate: values,
      run: flag,
      trial: flag,
      identity: values,
      rollback: optionalText,
      quiesced: flag,
      restore: flag,
    }),
  ),
  turn: z.optional(z.enum(["new", "open", "drained"])),
  kept: z.optional(z.object({ as: text, from: text, after: optionalText, inRollback: flag, fields: fieldValues })),
  rollback: optionalText,
});

/** Gives `undefined` for anything but a marker of a known version. */
export function parseMarker(stored: string | undefined): Marker | undefined {
  return parseAs(markerSchema, stored);
}

/** Reads JSON from a config key. Anything that does not fit the schema gives `undefined`. */
export function parseAs<Parsed>(schema: z.ZodMiniType<Parsed>, stored: string | undefined): Parsed | undefined {
  if (stored === undefined || stored.length > MARKER_LIMIT) return undefined;
  try {
    const data: unknown = JSON.parse(stored);
    return fits(schema, data) ? (data as Parsed) : schema.safeParse(data).data;
  } catch {
    return undefined;
  }
}

/** The fields that every version of the marker has. */
const newerSchema = z.object({ v: z.number().check(z.gt(MARKER_VERSION)), stack: optionalText, home: optionalText });

/** The markers of a later version that a resource carries, for itself or for others. */
export function newerMarkersIn({ body, marker }: { body: Body; marker?: Marker }): z.infer<typeof newerSchema>[] {
  const keys = Object.keys(body.config ?? {}).filter((key) => isMarkerKey(key) && !(marker && key === MARKER_KEY));
  return keys.flatMap((key) => parseAs(newerSchema, body.config?.[key]) ?? []);
}

/** The config keys of a resource that should hold a marker, and hold something that no version could have written. */
export function damagedMarkersIn({ body, marker }: { body: Body; marker?: Marker }): string[] {
  return Object.keys(body.config ?? {}).filter((key) => {
    if (key === MARKER_KEY ? marker : !HOSTED_KEY.test(key)) return false;
    return !parseMarker(body.config?.[key]) && !parseAs(newerSchema, body.config?.[key]);
  });
}

const HOSTED_KEY = /^user\.lxdcdk\.[\da-f]{16}$/;

/** A marker as it is stored. Keys are sorted, so that equal markers give equal text. */
export function formatMarker(marker: Marker): string {
  return JSON.stringify(sortKeys(marker));
}

/** The parts of a marker that record the state of the server, not the code. */
const STATE_KEYS: readonly string[] = ["at", "unfinished", "awaitingRestart", "rollback"];

/** Whether two markers agree on all that comes from the code. */
export function markersAgree(one: Marker | undefined, other: Marker | undefined): boolean {
  if (!one || !other) return one === other;
  return sameData(one, other, STATE_KEYS);
}

/** The marker in a resource's own config, unless it came there with a copy. */
export function ownMarker(stored: string | undefined, address: Address): Marker | undefined {
  const marker = parseMarker(stored);
  // A parent may be renamed, and copying one never copies the resources in it.
  const isHere = (at: Address | undefined): boolean =>
    at !== undefined && sameAddress(merged(at, { parent: address.parent }), address);
  return marker && (isHere(marker.at) || isHere(marker.unfinished?.movingTo)) ? marker : undefined;
}

export function isMarkerKey(key: string): boolean {
  return key === MARKER_KEY || key.startsWith(`${MARKER_KEY}.`);
}

/** The key under which another resource keeps the marker of one that has no config. */
export function hostedMarkerKey(address: Address): string {
  return `${MARKER_KEY}.${createHash("sha256").update(keyOf(address)).digest("hex").slice(0, 16)}`;
}

export function sameOwner(one: Marker | undefined, other: Marker | undefined): boolean {
  return (["app", "stack", "home", "path"] as const).every((part) => one?.[part] === other?.[part]);
}

/** The checksum of a value as it is declared, with its tokens still in it. */
export function checksum(value: Value): string {
  return crc32(JSON.stringify(value)).toString(36);
}

const LONGEST_RECORDED = 1024;

/** The baseline: the live fields that are not declared. `former` is the marker of its previous owner. */
export function baselineOf(live: Fields, wanted: Fields, former?: Marker): Marker["baseline"] {
  const entries = [...live]
    .filter(([id]) => !wanted.has(id) && !isServerKey(id))
    .map(([id, value]) => [id, former?.declared[id] === SECRET ? null : recordable(id, value)]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

// Guests can read the marker, and long values are mostly user-data, which often holds credentials.
function recordable(id: FieldId, value: Value): Json {
  return looksLikeCredential(id) || JSON.stringify(value).length > LONGEST_RECORDED ? null : (value as Json);
}

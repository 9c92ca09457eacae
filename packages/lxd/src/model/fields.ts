import { isDeepStrictEqual } from "node:util";
import type { TopLevelField } from "@lxdcdk/core/catalog";
import { isPlainObject, type Json, type Spec, type Value } from "@lxdcdk/core/manifest";
import type { Body } from "./body.js";
import { merged } from "./collections.js";

type ConfigId = `config ${string}`;
/** `devices NAME KEY`. No device name has a space in it. */
type DeviceId = `devices ${string} ${string}`;
/** Settings that a plan shows as fields, though no body has them. */
type OptionId = "image" | "running" | "target" | "source" | "fingerprint";

/** Names one field of a resource. Markers store these, so their spelling is fixed, and only this file knows it. */
export type FieldId = ConfigId | DeviceId | TopLevelField | OptionId | "description";

/** A resource's fields in one map, so that the same code compares config, devices and top-level fields. */
export type Fields = ReadonlyMap<FieldId, Value>;

/** A field's new value. Absent: it is unset. */
export interface FieldWrite {
  readonly id: FieldId;
  readonly after?: Value;
}

export const NO_FIELDS: Fields = new Map();

export const configField = (key: string): ConfigId => `config ${key}`;
export const deviceField = (device: string, key: string): DeviceId => `devices ${device} ${key}`;

export function configKeyOf(id: FieldId): string | undefined {
  return id.startsWith("config ") ? id.slice("config ".length) : undefined;
}

export function deviceOf(id: FieldId): string | undefined {
  return id.startsWith("devices ") ? id.split(" ", 2)[1] : undefined;
}

export function idOf(path: readonly string[]): FieldId {
  return path.join(" ") as FieldId;
}

/** The ids of a record that is keyed by field, as those of a marker are. */
export function idsIn(record: object | undefined): FieldId[] {
  return Object.keys(record ?? {}) as FieldId[];
}

export function pathOf(id: FieldId): string[] {
  const key = configKeyOf(id);
  if (key !== undefined) return ["config", key];
  const device = deviceOf(id);
  return device === undefined ? [id] : ["devices", device, id.slice(deviceField(device, "").length)];
}

/** What users call a field: `limits.cpu`, `devices.eth0.network`, `profiles`. */
export function labelOf(id: FieldId): string {
  return configKeyOf(id) ?? pathOf(id).join(".");
}

/** A field's part: its config key, or `devices.NAME`. An instance takes each part whole, from itself or one profile. */
export function partOf(id: FieldId): string | undefined {
  const device = deviceOf(id);
  return device === undefined ? configKeyOf(id) : `devices.${device}`;
}

export function partsOf(fields: Fields | undefined): Set<string | undefined> {
  return new Set([...(fields?.keys() ?? [])].map(partOf));
}

/** A key that differs by cluster member is compared as `KEY@MEMBER`, so that it is treated like any other key. */
export const memberKey = <Key extends string>(key: Key, member: string): Key => `${key}@${member}` as Key;

/** Strips `@MEMBER` from a key or a field's id. A `user.*` key is the same on every member, and may hold an `@`. */
export function withoutMember<Key extends string>(key: Key): Key {
  return /^(config )?user\./.test(key) ? key : (key.replace(/@.*/s, "") as Key);
}

export function flatten({ config, devices, ...rest }: Spec | Body): Map<FieldId, Value> {
  const fields = new Map(Object.entries(rest) as [FieldId, Value][]);
  for (const [key, value] of Object.entries(config ?? {})) fields.set(configField(key), value);
  for (const [name, device] of Object.entries(devices ?? {})) {
    for (const [key, value] of Object.entries(device)) fields.set(deviceField(name, key), value);
  }
  return fields;
}

export function unflatten(fields: Fields): Spec {
  const config: Record<string, Value> = Object.create(null);
  const devices: Record<string, Record<string, Value>> = Object.create(null);
  const rest: Record<string, Value> = {};
  fields.forEach((value, id) => {
    const key = configKeyOf(id);
    const device = deviceOf(id);
    if (key !== undefined) config[key] = value;
    else if (device === undefined) rest[id] = value;
    else devices[device] = Object.assign(devices[device] ?? Object.create(null), { [pathOf(id)[2] ?? ""]: value });
  });
  const hasDevices = Object.keys(devices).length > 0;
  return merged(rest, hasDevices ? { config, devices } : { config }) as Spec;
}

/** Turns an empty value into `undefined`, since the servers treat an empty field as an absent one. */
export function orUnset<T>(value: T): T | undefined {
  const empty = value === "" || value === null || value === false || (Array.isArray(value) && value.length === 0);
  return empty ? undefined : value;
}

export function sameValue(one: unknown, other: unknown): boolean {
  return one === other || isDeepStrictEqual(orUnset(one), orUnset(other));
}

/** Whether plain data would be the same in JSON, apart from the order of keys and the top-level keys in `ignored`. */
export function sameData(one: unknown, other: unknown, ignored?: readonly string[]): boolean {
  if (one === other) return true;
  if (Array.isArray(one) && Array.isArray(other))
    return one.length === other.length && one.every((item, index) => sameData(item, other[index]));
  if (!isPlainObject(one) || !isPlainObject(other)) return false;
  for (const key in one) {
    if (!sameData(one[key], Object.hasOwn(other, key) ? other[key] : undefined) && !ignored?.includes(key))
      return false;
  }
  for (const key in other)
    if (!Object.hasOwn(one, key) && other[key] !== undefined && !ignored?.includes(key)) return false;
  return true;
}

export function withWrites(fields: Fields, writes: Iterable<FieldWrite>): Map<FieldId, Value> {
  const changed = new Map(fields);
  for (const { id, after } of writes) {
    if (after === undefined) changed.delete(id);
    else changed.set(id, after);
  }
  return changed;
}

/** The writes that a marker has recorded by field. `null` is unset. */
export function writesOf(record: Readonly<Record<string, Json>> = {}): FieldWrite[] {
  return idsIn(record).map((id) => ({ id, after: record[id] ?? undefined }));
}

/** A field's text, where it is known. */
export function textAt<Key>(fields: ReadonlyMap<Key, Value> | undefined, id: NoInfer<Key>): string | undefined {
  const value = fields?.get(id);
  return typeof value === "string" ? orUnset(value) : undefined;
}

/** The spellings of "true" that the servers accept. */
export function isOn(value: unknown): boolean {
  return typeof value === "string" && /^(true|1|yes|on)$/i.test(value);
}

/** Keys that belong to the server, on every kind. */
export function isServerKey(id: FieldId): boolean {
  return id.startsWith("config volatile.") || id.startsWith("config image.");
}

export function looksLikeCredential(key: string): boolean {
  return /pass(word|wd|phrase)|secret|token|credential|(api|private|access|client)[._-]?key/i.test(key);
}

/** `NaN` for what is no size. */
export function byteCount(size: Value | undefined): number {
  const [, digits, prefix, binary] = /^(\d+)\s*(?:([kMGTPE])(i?)B|B)?$/i.exec(String(size)) ?? [];
  const power = prefix ? "KMGTPE".indexOf(prefix.toUpperCase()) + 1 : 0;
  return Number(digits) * (binary ? 1024 : 1000) ** power;
}

/** Whether a size gets smaller. False unless both sizes are known. */
export function shrinks({ before, after }: { readonly before?: Value; readonly after?: Value }): boolean {
  return byteCount(after) < byteCount(before);
}

import { isDeepStrictEqual } from "node:util";
import type { Spec, Value } from "@lxdcdk/core/manifest";

/** A resource as the server sends and takes it. */
export interface Body {
  readonly description?: string;
  readonly config?: Readonly<Record<string, string>> | null;
  readonly devices?: Readonly<Record<string, Readonly<Record<string, string>>>> | null;
  readonly [field: string]: unknown;
}

/**
 * A resource laid flat, so that one set of rules serves every part of it. The ids are `config KEY`,
 * `devices NAME KEY` and the names of top-level fields. No device name has a space in it.
 */
export type Fields = ReadonlyMap<string, Value>;

export const configField = (key: string): string => `config ${key}`;
export const deviceField = (device: string, key: string): string => `devices ${device} ${key}`;

export function configKeyOf(id: string): string | undefined {
  return id.startsWith("config ") ? id.slice("config ".length) : undefined;
}

export function deviceOf(id: string): string | undefined {
  return id.startsWith("devices ") ? id.split(" ", 2)[1] : undefined;
}

export function idOf(path: readonly string[]): string {
  return path.join(" ");
}

export function pathOf(id: string): string[] {
  const key = configKeyOf(id);
  if (key !== undefined) return ["config", key];
  const device = deviceOf(id);
  return device === undefined ? [id] : ["devices", device, id.slice(deviceField(device, "").length)];
}

/** What users call a field: `limits.cpu`, `devices.eth0.network`, `profiles`. */
export function labelOf(id: string): string {
  return configKeyOf(id) ?? pathOf(id).join(".");
}

export function flatten({ config, devices, ...rest }: Spec | Body): Map<string, Value> {
  const fields = new Map(Object.entries(rest) as [string, Value][]);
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
  for (const [id, value] of fields) {
    const [section = id, name, key] = pathOf(id);
    if (name === undefined) rest[section] = value;
    else if (key === undefined) config[name] = value;
    else devices[name] = Object.assign(devices[name] ?? Object.create(null), { [key]: value });
  }
  const hasDevices = Object.keys(devices).length > 0;
  return { ...rest, config, ...(hasDevices && { devices }) } as Spec;
}

/** The servers make no difference between a field that is absent and one that is empty. */
export function orUnset<T>(value: T): T | undefined {
  const empty = value === "" || value === null || value === false || (Array.isArray(value) && value.length === 0);
  return empty ? undefined : value;
}

export function sameValue(one: unknown, other: unknown): boolean {
  return one === other || isDeepStrictEqual(orUnset(one), orUnset(other));
}

export function withChanges(fields: Fields, changes: Iterable<{ id: string; after?: Value }>): Map<string, Value> {
  const changed = new Map(fields);
  for (const { id, after } of changes) {
    if (after === undefined) changed.delete(id);
    else changed.set(id, after);
  }
  return changed;
}

/** A field's text, where it is known. */
export function textAt(fields: Fields | undefined, id: string): string | undefined {
  const value = fields?.get(id);
  return typeof value === "string" ? orUnset(value) : undefined;
}

/** The spellings of "true" that the servers accept. */
export function isOn(value: unknown): boolean {
  return typeof value === "string" && /^(true|1|yes|on)$/i.test(value);
}

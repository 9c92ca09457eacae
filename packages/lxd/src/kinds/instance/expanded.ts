import { inputsOf, type Value } from "@lxdcdk/core/manifest";
import { configKeyOf, deviceField, deviceOf, type Fields, orUnset, pathOf } from "../../model/fields.js";
import type { Declared, Draft } from "../draft.js";

export type Device = ReadonlyMap<string, Value>;

/** An instance's config and devices with its profiles merged in. */
export interface Expanded {
  readonly config: ReadonlyMap<string, Value>;
  readonly devices: ReadonlyMap<string, Device>;
}

export function devicesOf(fields: Fields): Map<string, Device> {
  const devices = new Map<string, Map<string, Value>>();
  for (const [id, value] of fields) {
    const [section, name = "", key = ""] = pathOf(id);
    if (section === "devices") devices.set(name, (devices.get(name) ?? new Map()).set(key, value));
  }
  return devices;
}

/** Later layers win: config key by key, devices whole. */
export function expand(layers: readonly (Fields | undefined)[]): Expanded {
  const config = new Map<string, Value>();
  const devices = new Map<string, Device>();
  for (const layer of layers) {
    if (!layer) continue;
    for (const [id, value] of layer) {
      const key = configKeyOf(id);
      if (key !== undefined && orUnset(value) !== undefined) config.set(key, value);
    }
    for (const [name, device] of devicesOf(layer)) {
      if (device.get("type") === "none") devices.delete(name);
      else devices.set(name, device);
    }
  }
  return { config, devices };
}

/** The profiles that an instance with these fields has, in order. */
export function profilesOf({ scene, address }: Draft, fields: Fields | undefined): Draft[] {
  const names = (fields?.get("profiles") ?? []) as readonly string[];
  return names.flatMap((name) => scene.find({ kind: "profile", project: address.project, name }) ?? []);
}

/** An instance with these fields of its own, over its profiles as they are now or as the plan leaves them. */
export function expandOver(draft: Draft, own: Fields | undefined, when: "before" | "after"): Expanded {
  return expand([...profilesOf(draft, own).map((profile) => profile[when] ?? profile.before), own]);
}

export function rootDiskOf({ devices }: Expanded): { name: string; device: Device } | undefined {
  for (const [name, device] of devices) if (isRootDisk(device)) return { name, device };
  return undefined;
}

export function isRootDisk(device: Device): boolean {
  return device.get("type") === "disk" && device.get("path") === "/" && !device.has("source");
}

/** A config key, or `devices.NAME` for any key of a device: the parts of which each layer gives all or nothing. */
export function partOf(id: string): string | undefined {
  const device = deviceOf(id);
  return device === undefined ? configKeyOf(id) : `devices.${device}`;
}

export function partsOf(fields: Fields | undefined): Set<string | undefined> {
  return new Set([...(fields?.keys() ?? [])].map(partOf));
}

/** The server replaces a profile's device whole, so an override of one key is a copy with that key changed. */
export function withDeviceOverrides(draft: Draft, { wanted, resource }: Declared): Fields {
  const overrides = resource.options?.deviceOverrides;
  if (!overrides) return wanted;
  const inherited = expand([...profilesOf(draft, wanted).map(withTokens), wanted]).devices;
  const completed = new Map(wanted);
  for (const [name, keys] of Object.entries(overrides)) {
    const device = inherited.get(name);
    if (!device) {
      draft.scene.refuse(draft, {
        field: `devices.${name}`,
        message: `None of its profiles has a device "${name}" to override.`,
        mend: "Correct the name, or declare the whole device with its type.",
      });
      continue;
    }
    const merged = new Map<string, Value>(keys === null ? [["type", "none"]] : [...device, ...Object.entries(keys)]);
    for (const [key, value] of merged) completed.set(deviceField(name, key), value ?? "");
  }
  return completed;
}

/** A profile's fields with their tokens as declared, so that a copy reads the same before and after a deploy. */
function withTokens({ selected, declared, before, after = before }: Draft): Fields | undefined {
  if (!selected || !declared || !after) return after;
  const tokens = [...declared.wanted].filter(([id, value]) => inputsOf(value).length > 0 && !declared.ignores(id));
  return new Map([...after, ...tokens]);
}

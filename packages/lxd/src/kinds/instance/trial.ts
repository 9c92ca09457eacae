import { isDeepStrictEqual } from "node:util";
import type { Value } from "@lxdcdk/core/manifest";
import { configField, deviceField, type Fields, isOn } from "../../model/fields.js";
import { isServersOwn } from "../baseline.js";
import type { Draft } from "../draft.js";
import { type Device, expandOver } from "./expanded.js";
import { PROTECTION } from "./refusals.js";

/** The keys of a NIC that two instances cannot share, and those that the server takes only together with them. */
const EXCLUSIVE = /^(hwaddr|host_name|ipv[46]\.(address|routes).*|security\.ipv[46]_filtering)$/;

/** The planned instance with its profiles merged in, less what it cannot have while the old one exists. */
export function trialFieldsOf(draft: Draft): Fields {
  const old = [...expandOver(draft, draft.before, "after").devices.values()];
  const { config, devices } = expandOver(draft, draft.after, "after");
  const fields = new Map<string, Value>([["type", draft.after?.get("type") ?? "container"]]);
  for (const [key, value] of config) {
    // A trial that is left behind must neither start with the host nor resist deletion.
    if (key !== PROTECTION && key !== "boot.autostart" && !isServersOwn(configField(key)))
      fields.set(configField(key), value);
  }
  for (const [name, device] of devices) {
    for (const [key, value] of triable(device, old)) fields.set(deviceField(name, key), value);
  }
  return fields;
}

function triable(device: Device, old: readonly Device[]): Iterable<[string, Value]> {
  const isHeld = (key: string): boolean => device.has(key) && old.some((each) => each.get(key) === device.get(key));
  if (device.get("type") === "disk") {
    // Incus deletes a dependent volume with its instance, and attaches a block volume to only one.
    return isOn(device.get("dependent")) || (!device.has("path") && isHeld("source")) ? [] : device;
  }
  if (old.some((each) => isDeepStrictEqual(each, device))) return [];
  const keys = [...device.keys()].filter((key) => EXCLUSIVE.test(key));
  return keys.some(isHeld) ? [...device].filter(([key]) => !keys.includes(key)) : device;
}

import * as z from "zod/mini";
import type { Spec, Text } from "../manifest/index.js";
import { isPlainObject, isToken } from "../manifest/index.js";
import { hasToken } from "../synth/tokens.js";
import { describeValue } from "../synth/values.js";
import type { ApiLists } from "./api-fields.js";
import { apiText, checkEntries, checkField } from "./api-fields.js";
import type { ResourceBuilder } from "./builder.js";
import { dictionary } from "./builder.js";
import { spellNumber } from "./numbers.js";
import { checkProps, fixedText, objectOf } from "./props.js";

export interface Override {
  readonly path: readonly (string | number)[];
  readonly value: unknown;
  readonly unchecked?: boolean;
}

type Fields = Record<string, unknown>;
type DeviceEdits = Record<string, Text | null>;

/** With the deepest value, this stays within the depth of a manifest. */
const MAX_PATH = 8;

/** What synthesis itself reads of a spec, besides its config and devices. */
const KNOWN_FIELDS = objectOf({
  description: apiText,
  profiles: z.array(fixedText),
});

/** The finished spec of a builder. An instance's edits to devices that it lacks go to the builder's options. */
export function finishSpec(
  builder: ResourceBuilder,
  overrides: readonly Override[],
  lists: ApiLists,
  properties: readonly string[],
): Spec {
  const declaredDevices = dictionary<Fields>();
  for (const [name, keys] of builder.devices) declaredDevices[name] = keys.toObject();
  let spec: Fields = { config: builder.config.toObject(), devices: declaredDevices, ...builder.spec };
  if (overrides.length > 0) {
    for (const override of overrides) spec = applyOverride(spec, override, builder);
    spec = { ...spec, ...normalizeKeys(spec, builder, builder.facts.name === "instance") };
    const unchecked = new Set(overrides.flatMap((it) => (it.unchecked ? (it.path?.[0] ?? []) : [])));
    const isSet = (field: string): boolean => field !== "devices" || Object.keys(spec.devices ?? {}).length > 0;
    for (const field of Object.keys(spec))
      if (isSet(field) && !unchecked.has(field)) checkField(builder, field, properties);
    checkEntries(builder, spec, lists, unchecked);
    const problems = checkProps(KNOWN_FIELDS, { description: spec.description, profiles: spec.profiles });
    for (const { field, message, unusable = "" } of problems) {
      builder.error(field, message);
      spec[unusable] = undefined;
    }
  }
  const { config, devices } = spec as Required<Spec>;
  if (!checkKeyNames(config, "config", builder)) spec.config = undefined;
  if (!checkKeyNames(devices, "devices", builder)) spec.devices = undefined;
  for (const [name, device] of Object.entries(devices)) checkKeyNames(device, `devices.${name}`, builder);
  if (Object.hasOwn(config, "user.lxdcdk")) {
    builder.error("config.user.lxdcdk", "lxdcdk keeps its record of ownership in this key.", "Choose another key.");
  }
  return spec as Spec;
}

/** Returns whether there are any keys. */
function checkKeyNames(keys: object, field: string, builder: ResourceBuilder): boolean {
  const names = Object.keys(keys);
  for (const name of names) {
    if (name === "" || name === "$token" || hasToken(name))
      builder.error(field, `A key cannot be ${describeValue(name)}.`);
  }
  return names.length > 0;
}

function applyOverride(spec: Fields, { path, value }: Override, builder: ResourceBuilder): Fields {
  const isStep = (step: unknown): boolean => typeof step === "string" || Number.isInteger(step);
  if (!Array.isArray(path) || path.length === 0 || !path.every(isStep)) {
    const message = `Expected a list of keys as the path, but got ${describeValue(path)}.`;
    builder.error("addOverride", message, 'Write it as ["config", "limits.cpu"].');
    return spec;
  }
  const field = path.join(".");
  if (path.some((step) => step === "$token" || hasToken(String(step)))) {
    builder.error(field, 'The path of an override cannot hold a deploy-time value or "$token".');
    return spec;
  }
  if (path.length > MAX_PATH) {
    builder.error("addOverride", `The path has more than ${MAX_PATH} keys.`);
    return spec;
  }
  const resolved = builder.value(value, field);
  // A null among the devices is kept for now, since it may be meant for a device from a profile.
  const replacement = resolved === null && path[0] !== "devices" ? undefined : resolved;

  const edit = (data: unknown, depth: number): unknown => {
    const step = path[depth];
    if (step === undefined) return replacement;
    if (data === undefined && replacement === undefined) return undefined;
    if (Array.isArray(data) && typeof step === "number" && step >= 0 && step <= data.length) {
      const item = edit(data[step], depth + 1);
      return item === undefined ? data.toSpliced(step, 1) : data.toSpliced(step, 1, item);
    }
    const object = data ?? {};
    if (isPlainObject(object) && !isToken(object)) {
      const { [step]: old, ...others } = object;
      const item = edit(Object.hasOwn(object, step) ? old : undefined, depth + 1);
      return item === undefined ? others : { ...others, [step]: item };
    }
    builder.error(field, `The override cannot reach ${describeValue(step)} inside ${path.slice(0, depth).join(".")}.`);
    return data;
  };
  return edit(spec, 0) as Fields;
}

/** Brings `config` and `devices` back to text after overrides, which can hold numbers and nulls. */
function normalizeKeys(spec: Fields, builder: ResourceBuilder, inheritsDevices: boolean): Fields {
  const entriesOf = (data: unknown, field: string): [string, unknown][] => {
    if (isPlainObject(data) && !isToken(data)) return Object.entries(data);
    if (data !== undefined && data !== null)
      builder.error(field, `Expected an object, but got ${describeValue(data)}.`);
    return [];
  };
  const texts = (data: unknown, field: string): DeviceEdits =>
    Object.fromEntries(
      entriesOf(data, field).map(([key, value]) => {
        const at = `${field}.${key}`;
        return [key, value === null ? null : builder.text(spellNumber(builder, key, value, at), at)];
      }),
    );
  const withoutNulls = (keys: DeviceEdits): Fields =>
    Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== null));

  const devices: [string, Fields][] = [];
  const inherited: [string, DeviceEdits | null][] = [];
  for (const [name, device] of entriesOf(spec.devices, "devices")) {
    const field = `devices.${name}`;
    const keys = device === null ? null : texts(device, field);
    if (keys?.type) devices.push([name, withoutNulls(keys)]);
    else if (inheritsDevices && !builder.devices.has(name)) inherited.push([name, keys]);
    else if (keys)
      builder.error(field, "After the overrides, this device has no type.", "Check its name, or set `type`.");
  }
  if (inherited.length > 0) {
    builder.options.deviceOverrides = Object.fromEntries(inherited);
  }
  return { config: withoutNulls(texts(spec.config, "config")), devices: Object.fromEntries(devices) };
}

import * as z from "zod/mini";
import * as known from "../catalog/known-keys.js";
import { DEVICE_NAME } from "../catalog/names.js";
import { didYouMean } from "../synth/suggest.js";
import { Keys, type ResourceBuilder } from "./builder.js";
import { type ConfigOf, type ConfigValue, type KeyLists, keyTable } from "./key-table.js";
import { fixedText, recordOf, scalar } from "./props.js";

const KEYS_BY_TYPE = {
  disk: known.DISK_KEYS,
  gpu: known.GPU_KEYS,
  infiniband: known.INFINIBAND_KEYS,
  nic: known.NIC_KEYS,
  none: {},
  pci: known.PCI_KEYS,
  proxy: known.PROXY_KEYS,
  tpm: known.TPM_KEYS,
  "unix-block": known.UNIX_KEYS,
  "unix-char": known.UNIX_KEYS,
  "unix-hotplug": known.UNIX_KEYS,
  usb: known.USB_KEYS,
} as const satisfies Record<string, KeyLists>;

type DeviceType = keyof typeof KEYS_BY_TYPE;

/** The keys of one type of device, as LXD spells them. */
export type DeviceConfig<Type extends DeviceType> = ConfigOf<(typeof KEYS_BY_TYPE)[Type]>;

/** A device as LXD spells it. Types and keys that lxdcdk does not know are passed on. */
export type Device =
  | { [Type in DeviceType]: { readonly type: Type } & DeviceConfig<Type> }[DeviceType]
  | { readonly type: string & {}; readonly [key: string]: ConfigValue | undefined };

export const DEVICES_SCHEMA = recordOf(z.optional(z.catchall(z.object({ type: fixedText }), z.optional(scalar))));

const TABLES = new Map(
  Object.entries(KEYS_BY_TYPE).map(([type, lists]) => [type, keyTable({ text: ["type"] }, lists)]),
);

/** The keys of a device, which is added unless another property has already done so. */
export function deviceKeys(builder: ResourceBuilder, name: string, type: string, field: string): Keys {
  let keys = builder.devices.get(name);
  if (!keys) {
    if (!DEVICE_NAME.pattern.test(name)) builder.error(field, `The name of a device must ${DEVICE_NAME.must}.`);
    const table = TABLES.get(type);
    if (!table) {
      const message = `"${type}" is not a known type of device, and is passed on as it is.`;
      builder.warn(`${field}.type`, message, didYouMean(type, TABLES.keys()));
    }
    keys = new Keys(builder, table);
    builder.devices.set(name, keys);
  }
  keys.set("type", type, field);
  return keys;
}

/** The entries of an optional record, without those that are `undefined`. */
export function givenEntries<Item>(record: Readonly<Record<string, Item | undefined>> | undefined): [string, Item][] {
  return Object.entries(record ?? {}).filter((entry): entry is [string, Item] => entry[1] !== undefined);
}

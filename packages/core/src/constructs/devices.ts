import * as z from "zod/mini";
import type { KeyLists } from "../catalog/index.js";
import {
  DEVICE_NAME,
  DISK_KEYS,
  deviceFamily,
  GPU_KEYS,
  INFINIBAND_KEYS,
  NIC_KEYS,
  PCI_KEYS,
  PROXY_KEYS,
  TPM_KEYS,
  UNIX_KEYS,
  USB_KEYS,
} from "../catalog/index.js";
import { didYouMean } from "../manifest/suggest.js";
import type { ResourceBuilder } from "./builder.js";
import { Keys } from "./builder.js";
import type { ConfigOf, ConfigValue } from "./key-table.js";
import { keyTable } from "./key-table.js";
import { fixedText, recordOf, scalar } from "./props.js";

const KEYS_BY_TYPE = {
  disk: DISK_KEYS,
  gpu: GPU_KEYS,
  infiniband: INFINIBAND_KEYS,
  nic: NIC_KEYS,
  none: {},
  pci: PCI_KEYS,
  proxy: PROXY_KEYS,
  tpm: TPM_KEYS,
  "unix-block": UNIX_KEYS,
  "unix-char": UNIX_KEYS,
  "unix-hotplug": UNIX_KEYS,
  usb: USB_KEYS,
} as const satisfies Record<string, KeyLists>;

type DeviceType = keyof typeof KEYS_BY_TYPE;

/** The keys of one type of device, as LXD spells them. */
export type DeviceConfig<Type extends DeviceType> = ConfigOf<(typeof KEYS_BY_TYPE)[Type], Type>;

/** A device as LXD spells it. Types and keys that lxdcdk does not know are passed on. */
export type Device =
  | { [Type in DeviceType]: { readonly type: Type } & DeviceConfig<Type> }[DeviceType]
  | { readonly type: string & {}; readonly [key: string]: ConfigValue | undefined };

/** Further keys for the device of the same name in `nics`, `mounts`, `proxies` or `rootDisk`. */
export interface MoreDeviceKeys {
  readonly type?: undefined;
  readonly [key: string]: ConfigValue | undefined;
}

export const DEVICES_SCHEMA = recordOf(
  z.optional(z.catchall(z.object({ type: z.optional(fixedText) }), z.optional(scalar))),
);

const TABLES = new Map(
  Object.entries(KEYS_BY_TYPE).map(([type, lists]) => [type, keyTable(deviceFamily(type), { text: ["type"] }, lists)]),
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

import * as z from "zod/mini";
import { type INSTANCE_KEYS, PROXY } from "../catalog/index.js";
import type { ResourceBuilder } from "./builder.js";
import type { Device, DeviceConfig, MoreDeviceKeys } from "./devices.js";
import { DEVICES_SCHEMA, deviceKeys } from "./devices.js";
import type { Mount, RootDisk } from "./disks.js";
import { MOUNT_SCHEMA, ROOT_DISK_SCHEMA, renderMount, renderRootDisk } from "./disks.js";
import type { ConfigOf, ConfigValue } from "./key-table.js";
import type { Nic } from "./nic.js";
import { NIC_SCHEMA, renderNic } from "./nic.js";
import { objectSchema } from "./properties.js";
import type { Shape } from "./props.js";
import { givenEntries, keyValues, recordOf } from "./props.js";
import { type ProjectScopedProps, Resource, type ResourceProps } from "./resource.js";

/** The config keys of instances and profiles. */
export type InstanceConfig = ConfigOf<typeof INSTANCE_KEYS, "instance">;

/** Limits on what an instance may use. */
export interface Limits {
  /**
   * A number of CPUs, or the CPUs to pin to, such as `"0-3"`.
   * @default all for a container, one for a virtual machine
   */
  readonly cpu?: number | string;
  /**
   * A container's CPU time, such as `"50%"` or `"25ms/100ms"`.
   * @default no limit
   */
  readonly cpuAllowance?: string;
  /**
   * A size such as `"2GiB"`, or a share of the host's memory such as `"50%"`.
   * @default no limit for a container, 1 GiB for a virtual machine
   */
  readonly memory?: string | number;
  /**
   * The most processes that a container may run.
   * @default no limit
   */
  readonly processes?: number;
}

/** Forwards connections between the host and an instance. */
export interface ProxyDevice {
  /** Where to listen, such as `"tcp:0.0.0.0:80"`. */
  readonly listen: string;
  /** Where to connect to, such as `"tcp:127.0.0.1:8080"`. */
  readonly connect: string;
  /**
   * The side that listens.
   * @default "host"
   */
  readonly bind?: "host" | "instance";
  /**
   * Forward with NAT, which needs a static address.
   * @default false
   */
  readonly nat?: boolean;
  /**
   * Any other keys of the device.
   * @default none
   */
  readonly config?: DeviceConfig<"proxy">;
}

type ByName<Item> = Readonly<Record<string, Item | undefined>>;

/** What can be said both on an instance and on a profile. */
export interface InstanceSettings extends ResourceProps<InstanceConfig>, ProjectScopedProps {
  /**
   * Limits on CPU, memory and processes.
   * @default none
   */
  readonly limits?: Limits;
  /**
   * Environment variables for init and for commands.
   * @default none
   */
  readonly environment?: ByName<ConfigValue>;
  /**
   * The root disk, as the device `root`.
   * @default from a profile
   */
  readonly rootDisk?: RootDisk;
  /**
   * Network interfaces, by device name.
   * @default none
   */
  readonly nics?: ByName<Nic>;
  /**
   * Volumes and host paths, by device name.
   * @default none
   */
  readonly mounts?: ByName<Mount>;
  /**
   * Proxy devices, by device name.
   * @default none
   */
  readonly proxies?: ByName<ProxyDevice>;
  /**
   * Devices of any type, as LXD spells them. One with no `type` adds keys to a device from another property.
   * @default none
   */
  readonly devices?: ByName<Device | MoreDeviceKeys>;
}

/** What an instance and a profile have in common. Each method is the same as one more item in the property of its name. */
export abstract class InstanceOrProfile<Props extends InstanceSettings> extends Resource<Props> {
  /** Mounts a volume or a folder of the host, as the device of this name. */
  addMount(name: string, mount: Mount): void {
    this.insertInto("mounts", name, mount);
  }

  /** Adds a network interface, as the device of this name. */
  addNic(name: string, nic: Nic): void {
    this.insertInto("nics", name, nic);
  }

  /** Adds a proxy device of this name. */
  addProxy(name: string, proxy: ProxyDevice): void {
    this.insertInto("proxies", name, proxy);
  }

  /** Sets an environment variable. */
  addEnvironment(name: string, value: ConfigValue): void {
    this.insertInto("environment", name, value);
  }
}

export const DEVICE_PROPS: Shape = {
  rootDisk: ROOT_DISK_SCHEMA,
  nics: recordOf(z.optional(NIC_SCHEMA)),
  mounts: recordOf(z.optional(MOUNT_SCHEMA)),
  proxies: recordOf(z.optional(objectSchema(PROXY, { config: keyValues }))),
  devices: DEVICES_SCHEMA,
};

export function renderDevices(builder: ResourceBuilder, props: InstanceSettings): void {
  for (const [name, device] of givenEntries(props.devices)) {
    const field = `devices.${name}`;
    const type = device.type ?? typeInOtherProperty(props, name);
    if (type !== undefined) deviceKeys(builder, name, type, field).setAll(device, field);
    else
      builder.error(`${field}.type`, "This property is required.", "To edit a device from a profile, use addOverride.");
  }
  if (props.rootDisk) renderRootDisk(builder, props.rootDisk);
  for (const [name, nic] of givenEntries(props.nics)) renderNic(builder, name, nic);
  for (const [name, mount] of givenEntries(props.mounts)) renderMount(builder, name, mount);
  for (const [name, proxy] of givenEntries(props.proxies)) {
    const keys = deviceKeys(builder, name, "proxy", `proxies.${name}`);
    keys.setMapped(PROXY, proxy, `proxies.${name}`);
    keys.setAll(proxy.config, `proxies.${name}.config`);
  }
}

function typeInOtherProperty({ rootDisk, nics, mounts, proxies }: InstanceSettings, name: string): string | undefined {
  const byType = { nic: nics, disk: { ...mounts, ...(rootDisk && { root: rootDisk }) }, proxy: proxies };
  return Object.entries(byType).find(([, devices = {}]) => Object.hasOwn(devices, name) && devices[name as never])?.[0];
}

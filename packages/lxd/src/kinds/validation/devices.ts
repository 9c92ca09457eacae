import { deviceFamily } from "@lxdcdk/core/catalog";
import { didYouMean } from "@lxdcdk/core/manifest";
import { type Device, devicesOf, isRootDisk, networkOf } from "../../model/devices.js";
import { deviceOf, isOn, NO_FIELDS, pathOf, textAt } from "../../model/fields.js";
import { titleOfServer } from "../../model/keys.js";
import type { Diagnostic, Proposals } from "../../provider/proposal.js";
import type { Resource } from "../../provider/resource.js";
import { expandOver } from "../instance/state.js";
import { typeOfNetwork } from "../networking/network.js";
import { judge, refusedBy } from "./keys.js";

// The keys that a device needs, those that rule each other out, and the rules across the devices of an instance.

const TYPES = [
  "disk",
  "gpu",
  "infiniband",
  "nic",
  "pci",
  "proxy",
  "tpm",
  "unix-block",
  "unix-char",
  "unix-hotplug",
  "usb",
];

/** Checks each device that the plan changes. */
export function* checkDevices(resource: Resource): Proposals {
  const { graph, edits, after = NO_FIELDS, kind } = resource;
  const changed = new Set(edits.map(({ id }) => deviceOf(id)));
  const instanceType = kind.power ? (textAt(after, "type") ?? "container") : undefined;
  for (const [name, device] of devicesOf(after)) {
    const type = textAt(device, "type");
    if (!changed.has(name) || type === undefined || type === "none") continue;
    const [family, field] = [deviceFamily(type), `devices.${name}`];
    if (!TYPES.includes(type)) {
      const message = `${titleOfServer(graph.server)} has no type of device "${type}".`;
      yield refusedBy(graph.server, { field: `${field}.type`, message, mend: didYouMean(type, TYPES) });
      continue;
    }
    const variant = variantOf(resource, family, device);
    for (const { id, after: value, secret } of edits) {
      const [, , key = "type"] = pathOf(id);
      if (deviceOf(id) !== name || key === "type" || value === undefined) continue;
      const group = variant === undefined ? family : `${family} ${variant}`;
      yield judge(graph, {
        group,
        key,
        field: `${field}.${key}`,
        value: typeof value === "string" && !secret ? value : undefined,
      });
    }
    for (const message of RULES[family]?.(device, { instanceType, variant }) ?? []) {
      if (message) yield refusedBy(graph.server, { field, message });
    }
    for (const message of USUAL_RULES[family]?.(device, { instanceType, variant }) ?? []) {
      if (message) yield { warning: { field, message } };
    }
  }
  if (kind.power && (changed.size > 1 || !changed.has(undefined) || edits.some(({ id }) => id === "profiles")))
    for (const diagnostic of clashesIn(resource)) yield refusedBy(graph.server, diagnostic);
}

function variantOf({ graph, address }: Resource, family: string, device: Device): string | undefined {
  if (family === "gpu") return textAt(device, "gputype") ?? "physical";
  if (family !== "nic" || !device.has("network")) return family === "nic" ? textAt(device, "nictype") : undefined;
  const link = networkOf(device, address.project);
  const network = link && graph.find(link);
  const type = network?.after && typeOfNetwork(network, network.after);
  // A NIC on a physical network is bridged if that network's parent is a bridge.
  return type === "bridge" ? "bridged" : type === "physical" ? undefined : type;
}

interface Circumstances {
  /** Absent: the device is on a profile. */
  readonly instanceType: string | undefined;
  readonly variant: string | undefined;
}

/** Each rule gives a message for what the servers refuse, and `false` for what is in order. */
type DeviceRule = (device: Device, circumstances: Circumstances) => readonly (string | false)[];

const needs = (device: Device, subject: string, ...keys: string[]): string | false =>
  !keys.some((key) => device.has(key)) && `${subject} needs ${keys.map((key) => `"${key}"`).join(" or ")}.`;

const apart = (device: Device, one: string, other: string): string | false =>
  device.has(one) && device.has(other) && `"${one}" and "${other}" cannot both be set.`;

const hasKey = (device: Device, pattern: RegExp): boolean => [...device.keys()].some((key) => pattern.test(key));

/** The sources of a disk that are no path on the host. */
const SPECIAL_SOURCE = /^(\/|(ceph|cephfs|cloud-init|agent|tmpfs|tmpfs-overlay):)/;

const RULES: Readonly<Record<string, DeviceRule>> = {
  nic: (nic, { variant = "" }) => [
    needs(nic, "A NIC", "network", "nictype"),
    apart(nic, "network", "parent"),
    apart(nic, "network", "nictype"),
    !nic.has("network") &&
      ["bridged", "macvlan", "ipvlan"].includes(variant) &&
      needs(nic, `A ${variant} NIC`, "parent"),
    !nic.has("network") &&
      ["physical", "sriov"].includes(variant) &&
      needs(nic, `A ${variant} NIC`, "parent", "pci", "vendorid", "productid"),
    variant === "ovn" && needs(nic, "An OVN NIC", "network"),
  ],
  disk(disk) {
    const source = textAt(disk, "source");
    if (disk.get("path") === "/")
      return [needs(disk, "A root disk", "pool"), disk.has("source") && 'A root disk has no "source".'];
    return [
      needs(disk, "A disk", "source"),
      disk.has("size") && !source?.startsWith("tmpfs") && 'Only a root disk has a "size". Set that of the volume.',
      isOn(disk.get("recursive")) && isOn(disk.get("readonly")) && "A recursive mount cannot be read-only.",
      disk.has("pool") &&
        source?.startsWith("/") === true &&
        'With "pool", the source is the name of a volume, not a path.',
      disk.has("pool") && disk.has("shift") && 'A volume has no "shift". Set security.shifted on the volume.',
      !disk.has("pool") &&
        source !== undefined &&
        !SPECIAL_SOURCE.test(source) &&
        'The source must be an absolute path, or a volume with its "pool".',
    ];
  },
  proxy(proxy, { instanceType }) {
    const [listen, connect] = ["listen", "connect"].map((key) => textAt(proxy, key)?.replace(/:.*/, ""));
    const isNat = isOn(proxy.get("nat"));
    return [
      needs(proxy, "A proxy", "listen"),
      needs(proxy, "A proxy", "connect"),
      instanceType === "virtual-machine" && !proxy.has("nat") && 'A virtual machine\'s proxy needs "nat".',
      isNat && (proxy.get("bind") ?? "host") !== "host" && 'Only a proxy that is bound to the host can use "nat".',
      isNat &&
        !!listen &&
        !!connect &&
        (listen !== connect || listen === "unix") &&
        'With "nat", both ends must be TCP, or both UDP.',
      isOn(proxy.get("proxy_protocol")) &&
        (isNat || (connect ?? "tcp") !== "tcp") &&
        '"proxy_protocol" needs a TCP target, and no "nat".',
      ["uid", "gid", "mode"].some((key) => proxy.has(key)) &&
        (listen ?? "unix") !== "unix" &&
        'Only a proxy that listens on a unix socket has "uid", "gid" or "mode".',
    ];
  },
  unix: (device) => [needs(device, "The device", "source", "path")],
  "unix-hotplug": (device) => [needs(device, "The device", "vendorid", "productid", "pci", "subsystem")],
  tpm: (tpm, { instanceType }) => (instanceType === "container" ? [needs(tpm, "A container's TPM", "path")] : []),
  pci: (pci, { instanceType }) => [
    instanceType === "container" ? "Only a virtual machine takes a PCI device." : needs(pci, "A PCI device", "address"),
  ],
  gpu: (gpu, { instanceType, variant }) => [
    ...["id", "vendorid", "productid"].map((key) => apart(gpu, "pci", key)),
    ...["vendorid", "productid"].map((key) => apart(gpu, "id", key)),
    instanceType === "container" &&
      ["mdev", "sriov"].includes(variant ?? "") &&
      `Only a virtual machine takes a GPU of the type "${variant}".`,
  ],
  infiniband: (device) => [needs(device, "The device", "nictype"), needs(device, "The device", "parent")],
};

/** What some servers refuse, and others store without being able to use it. */
const USUAL_RULES: Readonly<Record<string, DeviceRule>> = {
  disk: (disk, { instanceType }) => [
    instanceType === "container" && needs(disk, "A container's disk", "path"),
    instanceType === "container" && disk.has("attached") && 'Only the disk of a virtual machine has "attached".',
    hasKey(disk, /^ceph\./) && !textAt(disk, "source")?.startsWith("ceph") && "The keys ceph.* need a source on Ceph.",
    hasKey(disk, /\.burst$/) && !hasKey(disk, /^limits\.(max|read|write)$/) && "A burst limit needs a sustained limit.",
  ],
  nic: (nic, { variant }) => [
    variant === "bridged" && nic.get("vlan") === "0" && "A Linux bridge has no VLAN 0.",
    nic.has("network") &&
      hasKey(nic, /^(maas\.|mtu$)/) &&
      variant === "bridged" &&
      'With "network", the MTU and the MAAS subnets are the network\'s.',
    hasKey(nic, /\.(burst|bucket)$/) &&
      !hasKey(nic, /^limits\.(max|ingress|egress)$/) &&
      "A burst limit needs a sustained limit.",
  ],
  tpm: (tpm, { instanceType }) => [instanceType === "container" && needs(tpm, "A container's TPM", "pathrm")],
  unix: (device) => [
    device.get("type") === "unix-char" && hasKey(device, /^limits\./) && "Only a block device has I/O limits.",
  ],
};

/** Two devices of an instance, its own or from its profiles, that the server takes only one of. */
function* clashesIn(instance: Resource): Iterable<Diagnostic> {
  const holders = new Map<string, string>();
  for (const [name, device] of expandOver(instance, instance.after, "after").devices) {
    const type = device.get("type");
    const key = type === "disk" ? "path" : type === "nic" ? "name" : undefined;
    const value = key && textAt(device, key);
    if (!value) continue;
    const other = holders.get(`${type} ${value}`);
    holders.set(`${type} ${value}`, name);
    if (other === undefined) continue;
    yield {
      field: `devices.${name}.${key}`,
      message: isRootDisk(device)
        ? `The device "${other}" is a root disk too.`
        : `The device "${other}" has the ${key} "${value}" too.`,
      mend: "Change one of them, or give both one device name, so that the later replaces the earlier.",
    };
  }
}

import { type AttributeToken, didYouMean, splitList } from "@lxdcdk/core/manifest";
import { apiPath, unlessCode } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import type { Expanded } from "../../model/devices.js";
import { sameValue, textAt } from "../../model/fields.js";
import type { Live, Query, RunQuery } from "../../model/live.js";
import { isMarkerKey } from "../../model/marker.js";
import type { Attribute, Attributes } from "../../provider/kind.js";
import type { Diagnostic } from "../../provider/proposal.js";
import { isNew, type Resource, titleOf } from "../../provider/resource.js";
import { expandOver, isUp, waitSecondsOf, willRun } from "./state.js";

export type Family = "ipv4" | "ipv6";

export interface InstanceState {
  readonly status: string;
  readonly pid: number;
  readonly processes: number;
  readonly network: Readonly<Record<string, Interface>> | null;
}

interface Interface {
  readonly hwaddr: string;
  readonly counters?: { readonly packets_sent: number };
  readonly addresses: readonly { readonly family: string; readonly address: string; readonly scope: string }[] | null;
}

export interface Nic {
  readonly name: string;
  readonly keys: Readonly<Record<string, string>>;
  readonly hwaddr?: string;
}

export function stateOf({ project, name }: Address): Query<InstanceState | undefined> {
  const path = apiPath(["instances", name, "state"], { project });
  return { id: path, run: (client) => unlessCode(client.find<InstanceState>(path), "instance-stopping") };
}

/** An instance's own NICs and those of its profiles, in the order of their names. */
export function nicsOf({ body }: Live): Nic[] {
  return Object.entries(body.expanded_devices ?? {})
    .filter(([, keys]) => keys.type === "nic")
    .map(([name, keys]) => ({ name, keys, hwaddr: keys.hwaddr ?? body.config?.[`volatile.${name}.hwaddr`] }))
    .sort((one, other) => (one.name < other.name ? -1 : 1));
}

export function fixedAddress({ keys }: Nic, family: Family): string | undefined {
  // An OCI container's, and an ipvlan NIC's, may have a prefix length.
  return splitList(keys[`${family}.address`] ?? "")
    .find((address) => address !== "none")
    ?.split("/")[0];
}

/** A NIC's interfaces in the guest. They are found by MAC address, since a guest can rename them and add its own. */
function interfacesOf(nic: Nic, state: InstanceState | undefined): Interface[] {
  return Object.values(state?.network ?? {}).filter(({ hwaddr }) => hwaddr.toLowerCase() === nic.hwaddr?.toLowerCase());
}

/**
 * Whether a virtual machine has sent nothing on a NIC since it started. Without the agent, the server shows the
 * addresses that the bridge has leased, also those of an earlier boot.
 */
export function isSilent(nic: Nic, state: InstanceState): boolean {
  return state.processes < 0 && interfacesOf(nic, state).every(({ counters }) => counters?.packets_sent === 0);
}

export function leasedAddress(nic: Nic, family: Family, state: InstanceState | undefined): string | undefined {
  const wanted = family === "ipv4" ? "inet" : "inet6";
  const addresses = interfacesOf(nic, state)
    .flatMap(({ addresses }) => addresses ?? [])
    .filter((address) => address.family === wanted && address.scope === "global")
    .map(({ address }) => address);
  if (family === "ipv4") return addresses[0];
  // Temporary addresses come and go, and Linux lists the newest first.
  return addresses.find((address) => address.includes("ff:fe")) ?? addresses.at(-1);
}

/** The addresses that an instance has now. */
export function addressesOf({ live, graph }: Resource): string[] {
  if (!live) return [];
  const state = isUp(live) ? graph.query(stateOf(live.address)) : undefined;
  return (["ipv4", "ipv6"] as const).flatMap((family) =>
    nicsOf(live).flatMap((nic) => fixedAddress(nic, family) ?? leasedAddress(nic, family, state) ?? []),
  );
}

function locatorsOf(instance: Resource): string[] {
  const devices = [...expandOver(instance, instance.after ?? instance.before, "after").devices.values()];
  const planned = devices.flatMap((device) =>
    ["ipv4.address", "ipv6.address"].flatMap((key) => textAt(device, key) ?? []),
  );
  return [instance.address.name, ...addressesOf(instance), ...planned.filter((address) => address !== "none")];
}

export function describeMissingAddress({ name, keys }: Nic, family: Family): string {
  const network = keys.network ?? keys.parent;
  return `has no ${family.replace("ip", "IP")} address on NIC "${name}"${network ? ` (network "${network}")` : ""}`;
}

export const INSTANCE_ATTRIBUTES: Attributes = {
  read: readAttribute,
  mayChange: mayChangeAttribute,
  lacks: lacksNic,
  locators: locatorsOf,
  waitSeconds: waitSecondsOf,
  mayBeRebooting: (instance) => instance.selected && instance.action !== undefined && willRun(instance),
};

function readAttribute({ attribute, key }: AttributeToken, live: Live, query: RunQuery): Attribute {
  if (attribute === "config") return mergedConfig(live, key);
  const nic = nicsOf(live).find(({ name }) => key === undefined || name === key);
  if (!nic) return { missing: key === undefined ? "has no NIC" : `has no NIC "${key}"` };
  if (attribute === "hwaddr") {
    return nic.hwaddr ? { value: nic.hwaddr } : { missing: "gets its MAC address when it first starts" };
  }
  const family = attribute === "ipv6Address" ? "ipv6" : "ipv4";
  const fixed = fixedAddress(nic, family);
  if (fixed) return { value: fixed };
  if (!isUp(live)) return { missing: "is stopped, so it has no address", needsRunning: true };
  const leased = leasedAddress(nic, family, query(stateOf(live.address)));
  return leased ? { value: leased } : { missing: describeMissingAddress(nic, family), mayCome: true };
}

function lacksNic({ attribute, key }: AttributeToken, instance: Resource): Diagnostic | undefined {
  if (attribute === "config") return undefined;
  const { devices } = expandOver(instance, instance.after, "after");
  const nics = [...devices].flatMap(([name, device]) => (device.get("type") === "nic" ? name : []));
  if (key === undefined ? nics.length > 0 : nics.includes(key)) return undefined;
  const message = `This reads an address of the ${titleOf(instance)}, which has no NIC${key === undefined ? "" : ` "${key}"`}.`;
  return {
    message,
    mend: didYouMean(key ?? "", nics) ?? (nics.length > 0 ? `Its NICs are ${nics.join(", ")}.` : "Give it one."),
  };
}

function mergedConfig({ body }: Live, key: string | undefined): Attribute {
  const entries = Object.entries(body.expanded_config ?? {});
  if (key === undefined) {
    return {
      value: Object.fromEntries(entries.filter(([name]) => !isMarkerKey(name) && !name.startsWith("volatile."))),
    };
  }
  const value = new Map(entries).get(key);
  return value === undefined ? { missing: `has no ${key}` } : { value };
}

/** A restart or a rebuild keeps the MAC address, and with it the lease. */
function mayChangeAttribute({ attribute, key }: AttributeToken, resource: Resource): boolean {
  if (!resource.live || resource.action === "create") return true;
  const [before, after] = [
    expandOver(resource, resource.before, "before"),
    expandOver(resource, resource.after, "after"),
  ];
  if (attribute === "config") {
    const read = ({ config }: Expanded): unknown => (key === undefined ? config : config.get(key));
    return isNew(resource) || !sameValue(read(before), read(after));
  }
  const attachments = ({ devices }: Expanded): unknown =>
    new Map(
      [...devices]
        .filter(([name, device]) => device.get("type") === "nic" && (key === undefined || name === key))
        .map(([name, device]) => [name, ATTACHMENT_KEYS.map((attachment) => device.get(attachment))]),
    );
  return (
    (resource.selected && !isUp(resource.live) && willRun(resource)) ||
    !sameValue(attachments(before), attachments(after))
  );
}

const ATTACHMENT_KEYS = ["network", "parent", "hwaddr", "ipv4.address", "ipv6.address"];

import ipaddr from "ipaddr.js";
import { keyOf } from "../../model/address.js";
import { groupBy, oncePer } from "../../model/collections.js";
import { type Device, deviceWrites, MASKING_DEVICE, networkOf, withoutKeys } from "../../model/devices.js";
import { deviceField, isOn, partsOf, sameValue, textAt } from "../../model/fields.js";
import { type Diagnostic, type Proposals, refuse } from "../../provider/proposal.js";
import { type Graph, isNew, isRunning, type Resource, runsAfterwards, titleOf } from "../../provider/resource.js";
import { isBridgeWithDns, typeOfNetwork } from "../networking/network.js";
import { rerunsCloudInit } from "./impacts.js";
import { locationOf } from "./layout.js";
import { expandOver, profilesOf } from "./state.js";

// What only one device can have at a time: a fixed address on a network, an instance's place on a network, and the port
// of the host that a proxy listens on. The server checks a write against what is stored, also what that write removes.

const ADDRESS_KEYS = ["ipv4.address", "ipv6.address"];

type When = "before" | "after";

interface Claim {
  /** Equal for claims that can conflict. */
  readonly id: string;
  /** The address of the host that a port is claimed on. Absent: all. */
  readonly host?: string;
  readonly instance: Resource;
  readonly device: string;
  readonly key: string;
  readonly title: string;
  /** The device as it is without the claim. */
  readonly released: Device;
}

const claimsAt = (when: When) =>
  oncePer((graph: Graph) =>
    groupBy(
      graph.all("instance").flatMap((instance) => claimsOf(instance, when)),
      ({ id }) => id,
    ),
  );

const [heldNow, heldAfterwards] = [claimsAt("before"), claimsAt("after")];

/** For an instance or a profile: waits for what another device gives up, and refuses an address that one keeps. */
export function* takeClaims(resource: Resource): Proposals {
  const { graph } = resource;
  const instances = resource.kind.name === "instance" ? [resource] : graph.users(resource);
  const removed = new Set<string>();
  for (const claim of instances.flatMap((instance) => claimsOf(instance, "after"))) {
    const [holders, keepers] = [conflicting(heldNow(graph), claim), conflicting(heldAfterwards(graph), claim)];
    if (holders.some(isSameDevice(claim)) || writerOf(claim, "after") !== resource) continue;
    const keeper = keepers.find(({ instance }) => instance !== claim.instance)?.instance;
    // Whether two proxies really conflict depends on more than a plan can see.
    if (keeper && claim.key !== "listen") {
      const message = `The ${titleOf(keeper)} has ${claim.title} too.`;
      yield refuse({ field: `devices.${claim.device}.${claim.key}`, message, mend: "Choose another." });
    }
    for (const held of holders.filter((each) => !keepers.some(isSameDevice(each)))) {
      const giver = writerOf(held, "before");
      const device = JSON.stringify([giver.kind.name, keyOf(giver.address), held.device]);
      // One write closes a proxy before it opens the next, and a device that goes takes all its claims along.
      if (removed.has(device) || (giver === resource && held.key === "listen")) continue;
      const released = held.key === "network" ? offItsNetwork(held) : held.released;
      if (!released) return yield refuse({ field: `devices.${claim.device}`, ...swapRefusal(held) });
      if (released !== held.released || released === MASKING_DEVICE) removed.add(device);
      // An instance that inherits a NIC gives up an address through a copy of that NIC. Such a copy has no address of
      // either family, so that the copies for its IPv4 and its IPv6 address are equal.
      const isCopy = !partsOf(giver.before).has(`devices.${held.device}`);
      const writes = deviceWrites(giver.before, held.device, withoutKeys(released, isCopy ? ADDRESS_KEYS : []));
      yield { waitsFor: { resource: giver, interim: { writes, does: `gives up ${held.title}` } } };
    }
  }
}

/** A NIC that stays goes to its next network if that is free, since a removal would cost it its MAC address. */
function offItsNetwork({ instance, device }: Claim): Device | undefined {
  const expanded = expandOver(instance, instance.after, "after");
  const next = expanded.devices.get(device);
  if (next?.get("type") !== "nic") return MASKING_DEVICE;
  const place = nicClaimsOf(instance, "after", device, next).find(({ key }) => key === "network");
  if (!place || !heldNow(instance.graph).has(place.id)) return withoutKeys(next, ADDRESS_KEYS);
  return next.has("hwaddr") && !rerunsCloudInit(instance, expanded) ? MASKING_DEVICE : undefined;
}

function swapRefusal({ instance, device }: Claim): Diagnostic {
  return {
    message: `NICs of the ${titleOf(instance)} swap networks. The server takes that only if "${device}" is removed first, which makes it a new NIC for the guest.`,
    mend: "Move one of them to a third network in a deploy of its own.",
  };
}

const isSameDevice = (one: Claim) => (other: Claim) => one.instance === other.instance && one.device === other.device;

function conflicting(held: ReadonlyMap<string, Claim[]>, { id, host }: Claim): Claim[] {
  return held.get(id)?.filter((other) => !host || !other.host || host === other.host) ?? [];
}

/** The instance or profile whose write makes a claim, or with "before" ends it. */
function writerOf({ instance, device, key }: Claim, when: When): Resource {
  const has = (fields: Resource["before"]): boolean => partsOf(fields).has(`devices.${device}`);
  if (!instance.before || has(instance.before) || (when === "after" && has(instance.after))) return instance;
  const source = profilesOf(instance, instance.before).findLast((profile) => has(profile[when]));
  const id = deviceField(device, key);
  return source?.after && !sameValue(source.before?.get(id), source.after.get(id)) ? source : instance;
}

function claimsOf(instance: Resource, when: When): Claim[] {
  if (!instance[when]) return [];
  const isUp = when === "before" ? isRunning(instance) : runsAfterwards(instance);
  return [...expandOver(instance, instance[when], when).devices].flatMap(([name, device]) => {
    const type = device.get("type");
    const claims = type === "nic" ? nicClaimsOf(instance, when, name, device) : [];
    if (type === "proxy" && isUp) claims.push(...portsOf(instance, when, device));
    return claims.map((claim) => ({ ...claim, instance, device: name }));
  });
}

type DeviceClaim = Omit<Claim, "instance" | "device">;

/** These hold even while the instance is stopped. */
function nicClaimsOf(instance: Resource, when: When, nic: string, device: Device): DeviceClaim[] {
  const link = networkOf(device, instance.address.project);
  const network = link && instance.graph.find(link);
  if (!network) return [];
  const place = [keyOf(network.address), textAt(device, "vlan")];
  const addresses = ADDRESS_KEYS.flatMap((key) => {
    const written = textAt(device, key);
    if (written === undefined || !ipaddr.isValid(written)) return [];
    // Each cluster member has its own bridge.
    const scope = typeOfNetwork(network, network[when]) === "bridge" ? hostOf(instance, when) : "all";
    if (scope === undefined) return [];
    const address = ipaddr.parse(written).toString();
    const title = `the address ${address} on the ${titleOf(network)}`;
    return { id: JSON.stringify([...place, scope, address]), key, title, released: withoutKeys(device, [key]) };
  });
  const hasDns = isBridgeWithDns(network, network[when]) || typeOfNetwork(network, network[when]) === "ovn";
  if (!instance.before || isNew(instance) || !hasDns || device.has("nested")) return addresses;
  const id = JSON.stringify([...place, keyOf(instance.address)]);
  return [
    { id, key: "network", title: `the place of "${nic}" on the ${titleOf(network)}`, released: MASKING_DEVICE },
    ...addresses,
  ];
}

function portsOf(instance: Resource, when: When, proxy: Device): DeviceClaim[] {
  const listen = textAt(proxy, "listen");
  if (!listen || (proxy.get("bind") ?? "host") !== "host" || isOn(proxy.get("nat"))) return [];
  const [, protocol, address, ports] = /^(tcp|udp):(.*):([\d,-]+)$/.exec(listen) ?? [];
  const host = address === "0.0.0.0" || address === "[::]" ? undefined : address;
  return (ports ? portsIn(ports) : [listen]).map((port) => {
    const id = JSON.stringify([hostOf(instance, when), protocol, port]);
    return { id, host, key: "listen", title: listen, released: MASKING_DEVICE };
  });
}

const LAST_PORT = 65_535;

function portsIn(list: string): number[] {
  return list.split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: Math.min(last, LAST_PORT) - first + 1 }, (_, index) => first + index);
  });
}

/** The machine that an instance is on. Absent: the cluster member is not chosen yet. */
function hostOf(instance: Resource, when: When): string | undefined {
  if (!instance.graph.server.clustered) return "all";
  const planned = when === "after" ? instance.member : undefined;
  const target = instance.desired?.manifest.target;
  return planned ?? locationOf(instance) ?? (target?.startsWith("@") ? undefined : target);
}

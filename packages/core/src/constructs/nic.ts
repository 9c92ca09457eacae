import * as z from "zod/mini";
import type { ResourceBuilder } from "./builder.js";
import { type DeviceConfig, deviceKeys } from "./devices.js";
import { keyValues, objectOf, reference, scalar, text } from "./props.js";
import type { Ref } from "./reference.js";

/** A network interface. It needs either `network`, or `nictype` and usually `parent`. */
export interface Nic {
  /**
   * The managed network to join.
   * @default none
   */
  readonly network?: Ref<"network">;
  /**
   * How to attach to a host interface, in place of `network`.
   * @default none
   */
  readonly nictype?: "bridged" | "macvlan" | "ipvlan" | "p2p" | "physical" | "routed" | "sriov" | (string & {});
  /**
   * The host interface or bridge, with `nictype`.
   * @default none
   */
  readonly parent?: Ref<"network">;
  /**
   * The interface's name in the guest.
   * @default the next free `ethN`
   */
  readonly name?: string;
  /**
   * The MAC address.
   * @default chosen by the server
   */
  readonly hwaddr?: string;
  /**
   * A static IPv4 address.
   * @default from DHCP
   */
  readonly ipv4Address?: string;
  /**
   * A static IPv6 address.
   * @default chosen by the network
   */
  readonly ipv6Address?: string;
  /**
   * The VLAN to attach to.
   * @default none
   */
  readonly vlan?: number;
  /**
   * The network ACLs that apply to this interface.
   * @default none
   */
  readonly acls?: readonly Ref<"network-acl">[];
  /**
   * Any other keys of the device.
   * @default none
   */
  readonly config?: DeviceConfig<"nic">;
}

export const NIC_SCHEMA = objectOf({
  network: reference("network"),
  nictype: text,
  parent: reference("network"),
  name: text,
  hwaddr: text,
  ipv4Address: text,
  ipv6Address: text,
  vlan: scalar,
  acls: z.array(reference("network-acl")),
  config: keyValues,
});

const KEYS = {
  nictype: "nictype",
  name: "name",
  hwaddr: "hwaddr",
  ipv4Address: "ipv4.address",
  ipv6Address: "ipv6.address",
  vlan: "vlan",
};

export function renderNic(builder: ResourceBuilder, name: string, nic: Nic): void {
  const field = `nics.${name}`;
  const keys = deviceKeys(builder, name, "nic", field);
  keys.setReference("network", "network", nic.network, `${field}.network`);
  keys.setReference("parent", "network", nic.parent, `${field}.parent`);
  keys.setReference("security.acls", "network-acl", nic.acls, `${field}.acls`);
  keys.setMapped(KEYS, nic, field);
  keys.setAll(nic.config, `${field}.config`);
  if (!keys.get("network") && !keys.get("nictype")) {
    builder.error(field, "A NIC needs `network` or `nictype`.", "To edit a NIC from a profile, use addOverride.");
  }
}

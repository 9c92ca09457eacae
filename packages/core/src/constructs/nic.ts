import { NIC } from "../catalog/index.js";
import type { ResourceBuilder } from "./builder.js";
import type { DeviceConfig } from "./devices.js";
import { deviceKeys } from "./devices.js";
import { objectSchema } from "./properties.js";
import { keyValues } from "./props.js";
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
   * The VLAN to attach to. On a bridge, `"none"` leaves only the VLANs of `vlan.tagged`.
   * @default the parent's untagged traffic
   */
  readonly vlan?: number | "none";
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

export const NIC_SCHEMA = objectSchema(NIC, { config: keyValues });

export function renderNic(builder: ResourceBuilder, name: string, nic: Nic): void {
  const field = `nics.${name}`;
  const keys = deviceKeys(builder, name, "nic", field);
  keys.setMapped(NIC, nic, field);
  keys.setAll(nic.config, `${field}.config`);
  if (!keys.get("network") && !keys.get("nictype")) {
    builder.error(field, "A NIC needs `network` or `nictype`.", "To edit a NIC from a profile, use addOverride.");
  }
}

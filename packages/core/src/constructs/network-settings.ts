import type { ResourceBuilder } from "./builder.js";

/** The addresses of a network, for IPv4 or for IPv6. */
export interface IpSettings {
  /**
   * The network's own address and prefix length, such as `"10.150.19.1/24"`.
   * @default a free subnet that the server chooses
   */
  readonly address?: string;
  /**
   * Translate addresses on the way out.
   * @default true if the server chose the subnet, otherwise false
   */
  readonly nat?: boolean;
  /**
   * Hand out addresses.
   * @default true
   */
  readonly dhcp?: boolean;
  /**
   * The addresses to hand out, each range as `"first-last"`.
   * @default the whole subnet
   */
  readonly dhcpRanges?: readonly string[];
  /**
   * More subnets to route to the network.
   * @default none
   */
  readonly routes?: readonly string[];
  /**
   * A physical uplink's gateway, with its prefix length.
   * @default none
   */
  readonly gateway?: string;
  /**
   * The addresses that OVN networks may take on this uplink, each range as `"first-last"`.
   * @default none
   */
  readonly ovnRanges?: readonly string[];
}

/** Joins a bridge to one on another host. */
export interface Tunnel {
  /** How packets are wrapped. */
  readonly protocol: "vxlan" | "gre";
  /**
   * This host's address.
   * @default none, for multicast VXLAN
   */
  readonly local?: string;
  /**
   * The other host's address.
   * @default none, for multicast VXLAN
   */
  readonly remote?: string;
  /**
   * The VXLAN network identifier.
   * @default chosen by the server
   */
  readonly id?: number;
  /**
   * The VXLAN port.
   * @default the kernel's
   */
  readonly port?: number;
  /**
   * The multicast group of a VXLAN without `local` and `remote`.
   * @default "239.0.0.1"
   */
  readonly group?: string;
  /**
   * The host interface that a VXLAN uses.
   * @default that of the default route
   */
  readonly interface?: string;
  /**
   * The time to live of VXLAN packets.
   * @default 1
   */
  readonly ttl?: number;
}

export function checkIp(
  builder: ResourceBuilder,
  family: "ipv4" | "ipv6",
  settings: string | IpSettings | undefined,
): void {
  if (typeof settings === "object" && settings.dhcpRanges?.length === 0 && settings.dhcp !== false) {
    const message = "The server takes an empty list to mean the whole subnet.";
    builder.warn(`${family}.dhcpRanges`, message, "Leave it out if that is meant, or say `dhcp: false`.");
  }
}

export function checkTunnel(builder: ResourceBuilder, name: string, tunnel: Tunnel): void {
  const field = `tunnels.${name}`;
  if (!/^[\w-]+$/.test(name) || `${builder.name}-${name}`.length > 15) {
    const message = `The tunnel's interface, "${builder.name}-${name}", must be at most 15 letters, digits, "-" and "_".`;
    builder.error(field, message, "Rename the tunnel or the network.");
  }
  if (tunnel.protocol === "gre" && (!tunnel.local || !tunnel.remote)) {
    builder.error(field, "A GRE tunnel needs `local` and `remote`.");
  }
}

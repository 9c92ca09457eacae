/** The guest's network settings, spelt as cloud-init spells them. */
export type CloudNetworkConfig = CloudNetworkV1 | CloudNetworkV2 | { readonly config: "disabled" };

/** cloud-init's own format. */
export interface CloudNetworkV1 {
  readonly version: 1;
  /** Interfaces, name servers and routes. */
  readonly config: readonly (Physical | Vlan | Bond | Bridge | Nameserver | Route)[];
}

interface Link {
  /** The interface's name in the guest. */
  readonly name: string;
  /** @default the NIC's own */
  readonly mac_address?: string;
  /** @default the NIC's own */
  readonly mtu?: number;
  /** How it gets its addresses. @default it gets none */
  readonly subnets?: readonly Subnet[];
  readonly [option: string]: unknown;
}

interface Physical extends Link {
  readonly type: "physical";
}

interface Vlan extends Link {
  readonly type: "vlan";
  /** The interface that carries the VLAN. */
  readonly vlan_link: string;
  /** The tag. */
  readonly vlan_id: number;
}

interface Bond extends Link {
  readonly type: "bond";
  /** The interfaces to bond. */
  readonly bond_interfaces: readonly string[];
  /** Options such as `bond-mode`. @default the kernel's */
  readonly params?: Readonly<Record<string, unknown>>;
}

interface Bridge extends Link {
  readonly type: "bridge";
  /** The bridge's ports. */
  readonly bridge_interfaces: readonly string[];
  /** Options such as `bridge_stp`. @default the kernel's */
  readonly params?: Readonly<Record<string, unknown>>;
}

interface Nameserver {
  readonly type: "nameserver";
  /** The servers' addresses. @default none */
  readonly address?: string | readonly string[];
  /** Search domains. @default none */
  readonly search?: string | readonly string[];
  /** The interface that they belong to. @default all */
  readonly interface?: string;
}

interface Route {
  readonly type: "route";
  /** The subnet to reach. */
  readonly destination?: string;
  /** The next hop. @default none */
  readonly gateway?: string;
  readonly [option: string]: unknown;
}

export const SUBNET_TYPES = [
  "dhcp",
  "dhcp4",
  "dhcp6",
  "static",
  "static6",
  "ipv6_dhcpv6-stateful",
  "ipv6_dhcpv6-stateless",
  "ipv6_slaac",
  "manual",
  "loopback",
] as const;

interface Subnet {
  readonly type: (typeof SUBNET_TYPES)[number];
  /** A static address, such as `10.0.0.5/24`. @default none */
  readonly address?: string;
  /** The default route. @default none */
  readonly gateway?: string;
  /** @default none */
  readonly dns_nameservers?: string | readonly string[];
  /** @default none */
  readonly dns_search?: string | readonly string[];
  readonly [option: string]: unknown;
}

/** Netplan's format. Each section holds interfaces by name. */
export interface CloudNetworkV2 {
  readonly version: 2;
  /** @default none */
  readonly ethernets?: Readonly<Record<string, Device>>;
  /** @default none */
  readonly vlans?: Readonly<Record<string, Device & { readonly id: number; readonly link: string }>>;
  /** @default none */
  readonly bonds?: Readonly<Record<string, Device & { readonly interfaces?: readonly string[] }>>;
  /** @default none */
  readonly bridges?: Readonly<Record<string, Device & { readonly interfaces?: readonly string[] }>>;
  readonly [section: string]: unknown;
}

interface Device {
  /** @default false */
  readonly dhcp4?: boolean;
  /** @default false */
  readonly dhcp6?: boolean;
  /** Static addresses, such as `10.0.0.5/24`. @default none */
  readonly addresses?: readonly (string | Readonly<Record<string, unknown>>)[];
  /** @default none */
  readonly nameservers?: { readonly addresses?: readonly string[]; readonly search?: readonly string[] };
  /** @default none */
  readonly routes?: readonly { readonly to: string; readonly via?: string; readonly [option: string]: unknown }[];
  /** @default the NIC's own */
  readonly mtu?: number;
  readonly [option: string]: unknown;
}

// The names and types of the keys that LXD or Incus knows.

// biome-ignore format: a list of names
export const NETWORK_KEYS = {
  boolean: [
    "bgp.ipv4.instances", "bgp.ipv6.instances", "bridge.multicast_relay", "bridge.multicast_snooping", "gvrp",
    "ipv4.dhcp", "ipv4.firewall", "ipv4.l3only", "ipv4.nat", "ipv4.routes.anycast", "ipv4.routing", "ipv6.dhcp",
    "ipv6.dhcp.stateful", "ipv6.firewall", "ipv6.l3only", "ipv6.nat", "ipv6.ra", "ipv6.routes.anycast", "ipv6.routing",
    "security.acls.default.egress.logged", "security.acls.default.ingress.logged",
  ],
  integer: ["bridge.mtu", "mtu", "vlan"],
  subnet4: ["ipv4.address"],
  subnet6: ["ipv6.address"],
  text: [
    "acceleration.parent", "bgp.ipv4.nexthop", "bgp.ipv6.nexthop", "bridge.driver", "bridge.external_interfaces",
    "bridge.hwaddr", "bridge.mode", "dns.domain", "dns.mode", "dns.nameservers", "dns.search", "dns.zone.forward",
    "dns.zone.reverse.ipv4", "dns.zone.reverse.ipv6", "fan.overlay_subnet", "fan.type", "fan.underlay_subnet",
    "ipv4.dhcp.expiry", "ipv4.dhcp.gateway", "ipv4.dhcp.ranges", "ipv4.dhcp.routes", "ipv4.gateway",
    "ipv4.gateway.hwaddr", "ipv4.nat.address", "ipv4.nat.order", "ipv4.ovn.ranges", "ipv4.routes", "ipv6.dhcp.expiry",
    "ipv6.dhcp.ranges", "ipv6.gateway", "ipv6.gateway.hwaddr", "ipv6.nat.address", "ipv6.nat.order", "ipv6.ovn.ranges",
    "ipv6.routes", "maas.subnet.ipv4", "maas.subnet.ipv6", "network", "ovn.ingress_mode", "parent", "raw.dnsmasq",
    "security.acls", "security.acls.default.egress.action", "security.acls.default.ingress.action", "vlan.tagged",
  ],
} as const;

import {
  Network,
  NetworkAcl,
  NetworkForward,
  NetworkIntegration,
  NetworkLoadBalancer,
  NetworkPeer,
  NetworkZone,
  NetworkZoneRecord,
} from "@lxdcdk/core";
import { beforeAll } from "vitest";
import { enableOvn, UPLINK } from "./rigs/ovn.js";
import { conforms } from "./support/conformance.js";
import { usually } from "./support/servers.js";

usually("incus").describeServers("the networking kinds", (server) => {
  const ovnConfig = (subnet: number) => ({
    network: UPLINK,
    "bridge.mtu": "1400",
    "ipv4.address": `10.71.${subnet}.1/24`,
    "ipv4.nat": "true",
    "ipv6.address": "none",
  });

  beforeAll(async () => {
    await enableOvn(server);
    await server.api("POST", "/1.0/networks", { name: "left", type: "ovn", config: ovnConfig(1) });
    await server.sandbox.run(["ip", "link", "add", "wire0", "type", "veth", "peer", "name", "wire1"]);
  });

  for (const type of ["macvlan", "physical"]) {
    conforms(server, `a ${type} network`, {
      declare: (stack, edited) =>
        new Network(stack, "lan", { type, parent: "wire0", config: { mtu: edited ? 1300 : 1400 } }),
      url: "/1.0/networks/lan",
      created: { type, config: { parent: "wire0", mtu: "1400" } },
      edited: { config: { parent: "wire0", mtu: "1300" } },
      byHand: ["/1.0/networks", { name: "lan", type, config: { parent: "wire0" } }],
    });
  }

  conforms(server, "an OVN network", {
    declare: (stack, edited) =>
      new Network(stack, "ovn0", { type: "ovn", config: ovnConfig(0), dnsDomain: edited ? "two" : "one" }),
    url: "/1.0/networks/ovn0",
    created: { type: "ovn", config: { ...ovnConfig(0), "dns.domain": "one" } },
    edited: { config: { "dns.domain": "two" } },
    byHand: ["/1.0/networks", { name: "ovn0", type: "ovn", config: ovnConfig(0) }],
  });

  conforms(server, "an ACL", {
    declare: (stack, edited) =>
      new NetworkAcl(stack, "web", {
        ingress: [{ action: "allow", protocol: "tcp", destinationPort: edited ? [80, 443] : 80 }],
        egress: edited ? [] : [{ action: "drop" }],
      }),
    url: "/1.0/network-acls/web",
    created: { ingress: [{ action: "allow", destination_port: "80" }], egress: [{ action: "drop" }] },
    edited: { ingress: [{ action: "allow", destination_port: "80,443" }], egress: [] },
    drift: { egress: [{ action: "allow", state: "enabled" }] },
    byHand: ["/1.0/network-acls", { name: "web" }],
  });

  for (const [title, network, targetAddress] of [
    ["a forward on a bridge", "lxdbr0", "10.99.0.2"],
    ["a forward on an OVN network", "left", "10.71.1.2"],
  ] as const) {
    const listenAddress = network === "left" ? "192.0.2.1" : "203.0.113.1";
    conforms(server, title, {
      declare: (stack, edited) =>
        new NetworkForward(stack, "public", {
          network,
          listenAddress,
          ...(edited ? { targetAddress } : { ports: [{ listenPort: 80, targetAddress }] }),
        }),
      url: `/1.0/networks/${network}/forwards/${listenAddress}`,
      created: { ports: [{ protocol: "tcp", listen_port: "80", target_address: targetAddress }] },
      edited: { ports: [], config: { target_address: targetAddress } },
      drift: { description: "by hand", config: { "user.note": "by hand" } },
      byHand: [`/1.0/networks/${network}/forwards`, { listen_address: listenAddress }],
    });
  }

  conforms(server, "a peer", {
    declare: (stack, edited) =>
      new NetworkPeer(stack, "out", { network: "left", targetNetwork: "right", description: edited ? "two" : "one" }),
    url: "/1.0/networks/left/peers/out",
    created: { description: "one", target_project: "default", target_network: "right", status: "Pending" },
    edited: { description: "two", target_network: "right" },
    byHand: ["/1.0/networks/left/peers", { name: "out", target_network: "right" }],
  });

  conforms(server, "a zone", {
    declare: (stack, edited) => new NetworkZone(stack, "example.net", { nat: edited }),
    url: "/1.0/network-zones/example.net",
    created: { config: { "network.nat": "false" } },
    edited: { config: { "network.nat": "true" } },
    drift: { config: { "peers.stranger.address": "192.0.2.9" } },
    byHand: ["/1.0/network-zones", { name: "example.net" }],
  });

  conforms(server, "a record", {
    needs: (stack) => new NetworkZone(stack, "example.org"),
    declare: (stack, edited) =>
      new NetworkZoneRecord(stack, "any", {
        zone: "example.org",
        name: "*.apps",
        entries: [{ type: "A", value: "192.0.2.1", ttl: edited ? 60 : undefined }],
      }),
    url: "/1.0/network-zones/example.org/records/*.apps",
    created: { entries: [{ type: "A", value: "192.0.2.1" }] },
    edited: { entries: [{ type: "A", value: "192.0.2.1", ttl: 60 }] },
    drift: { entries: [] },
    byHand: ["/1.0/network-zones/example.org/records", { name: "*.apps" }],
  });

  // LXD 5.0 has no load balancers, and no LXD has integrations.
  if (server.flavor !== "incus") return;

  conforms(server, "a load balancer", {
    declare: (stack, edited) =>
      new NetworkLoadBalancer(stack, "public", {
        network: "left",
        listenAddress: "192.0.2.2",
        backends: (edited ? [2, 3] : [2]).map((host) => ({ name: `web${host}`, targetAddress: `10.71.1.${host}` })),
        ports: [{ listenPort: 80 }],
      }),
    url: "/1.0/networks/left/load-balancers/192.0.2.2",
    created: { backends: [{ name: "web2", target_address: "10.71.1.2" }], ports: [{ target_backend: ["web2"] }] },
    edited: { backends: [{ name: "web2" }, { name: "web3" }], ports: [{ target_backend: ["web2", "web3"] }] },
    drift: { ports: [] },
    byHand: ["/1.0/networks/left/load-balancers", { listen_address: "192.0.2.2" }],
  });

  conforms(server, "a network integration", {
    declare: (stack, edited) =>
      new NetworkIntegration(stack, "region", { northboundConnection: `unix:/run/ic-${edited ? 2 : 1}.sock` }),
    url: "/1.0/network-integrations/region",
    created: { type: "ovn", config: { "ovn.northbound_connection": "unix:/run/ic-1.sock" } },
    edited: { config: { "ovn.northbound_connection": "unix:/run/ic-2.sock" } },
    byHand: ["/1.0/network-integrations", { name: "region", type: "ovn" }],
  });
});

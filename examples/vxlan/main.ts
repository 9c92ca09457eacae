// One network across two servers, joined by a VXLAN tunnel. Only "hub" hands out addresses.
//
//   HUB_ADDRESS=198.51.100.1 EDGE_ADDRESS=198.51.100.2 lxdcdk deploy
//
// It needs the remotes "hub" and "edge", each with an image "busybox", and UDP port 8472 open between the two
// addresses. VXLAN is not encrypted, so use it only on a network that you trust.

import { App, Container, Network, type NetworkProps, Output, Stack } from "lxdcdk";

const { HUB_ADDRESS = "198.51.100.1", EDGE_ADDRESS = "198.51.100.2" } = process.env;

const app = new App();
const hub = new Stack(app, "hub", { remote: "hub" });
const edge = new Stack(app, "edge", { remote: "edge" });

/** A bridge at one end of the tunnel. */
function tunnelEnd(stack: Stack, local: string, remote: string, ipv4: NetworkProps["ipv4"]): Network {
  return new Network(stack, "span", {
    ipv4,
    ipv6: "none",
    tunnels: { vx: { protocol: "vxlan", id: 10, local, remote } },
  });
}

const hubEnd = tunnelEnd(hub, HUB_ADDRESS, EDGE_ADDRESS, { address: "10.150.20.1/24", nat: true });
const edgeEnd = tunnelEnd(edge, EDGE_ADDRESS, HUB_ADDRESS, "none");

const db = new Container(hub, "db", { image: "busybox", nics: { eth0: { network: hubEnd } } });

// The reference to the other stack makes this container wait until the hub's side is up.
const web = new Container(edge, "web", {
  image: "busybox",
  nics: { eth0: { network: edgeEnd } },
  environment: { DB_HOST: db.ipv4Address },
  waitFor: { ipv4: true },
});

new Output(edge, "address", { value: web.ipv4Address });

app.synth();

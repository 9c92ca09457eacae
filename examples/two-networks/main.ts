// A gateway on a NAT bridge, and a database that it reaches over an internal network on eth1.
import { App, Container, Network, Output, Profile, Stack } from "lxdcdk";

const app = new App();
const stack = new Stack(app, "two-networks");

const outer = new Network(stack, "outerbr0", { ipv4: { address: "10.150.19.1/24", nat: true }, ipv6: "none" });
const inner = new Network(stack, "innerbr0", { ipv4: { address: "10.150.20.1/24", nat: false }, ipv6: "none" });

const internal = new Profile(stack, "internal", {
  rootDisk: { pool: "default" },
  nics: { eth1: { network: inner, name: "eth1" } },
});

const gateway = new Container(stack, "gateway", {
  image: "busybox",
  profiles: [internal],
  nics: { eth0: { network: outer, name: "eth0" } },
  waitFor: { ipv4: ["eth0", "eth1"] },
});
const db = new Container(stack, "db", { image: "busybox", profiles: [internal] });

new Output(stack, "addresses", { value: { gateway: gateway.ipv4AddressOf("eth0"), db: db.ipv4AddressOf("eth1") } });

app.synth();

import { Container, Network, NetworkAcl, NetworkPeer, Project, type Stack } from "@lxdcdk/core";
import { afterEach, beforeAll, expect, it } from "vitest";
import { enableOvn, UPLINK } from "./rigs/ovn.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { usually } from "./support/servers.js";

function ovnNetwork(stack: Stack, name: string, subnet: number, project?: Project): Network {
  const ipv4 = { address: `10.74.${subnet}.1/24`, nat: true };
  const config = { "bridge.mtu": 1400 };
  return new Network(stack, name, { type: "ovn", uplink: UPLINK, ipv4, ipv6: "none", config, project });
}

usually("incus").describeServers("networking on OVN", (server) => {
  let deployer: Deployer;
  beforeAll(async () => {
    await enableOvn(server);
    deployer = new Deployer({ env: server.sandbox.env }, "s");
  });
  afterEach(() => deployer.destroy());
  const peersOf = (network: string) => server.api("GET", `/1.0/networks/${network}/peers?recursion=1`);

  it("two peers join their networks, and stay joined when one gets a new name", async () => {
    const app =
      (name?: string): Define =>
      (stack) => {
        const [left, right] = [ovnNetwork(stack, "left", 1), ovnNetwork(stack, "right", 2)];
        new NetworkPeer(stack, "out", { network: left, targetNetwork: right });
        if (name) new NetworkPeer(stack, "back", { name, network: right, targetNetwork: left });
        for (const [id, network, ipv4Address] of [
          ["one", left, "10.74.1.9"],
          ["two", right, "10.74.2.9"],
        ] as const) {
          const waitFor = { command: ["sh", "-c", "ip route | grep -q default"] };
          new Container(stack, id, { image: "busybox", nics: { eth0: { network, ipv4Address } }, waitFor });
        }
      };
    const ping = () => server.sh("one", "ping -c 1 -W 1 10.74.2.9").catch(String);

    await deployer.deploy(app("back"));
    await expect.poll(ping, { timeout: 60_000 }).toContain("1 packets received");
    await deployer.deploy(app("return"));
    expect([...(await peersOf("left")), ...(await peersOf("right"))]).toMatchObject([
      { name: "out", status: "Created" },
      { name: "return", status: "Created" },
    ]);
    await expect.poll(ping, { timeout: 60_000 }).toContain("1 packets received");

    const { plan } = await deployer.deploy(app());
    expect(summaryOf(plan)).toEqual(["delete s/back interrupt", "replace s/out interrupt"]);
    expect(await peersOf("left")).toMatchObject([{ status: "Pending", target_network: "right" }]);
  });

  it("a peer pairs with someone else's in another project, and again after that one was deleted", async () => {
    const app =
      (hasPeer: boolean): Define =>
      (stack) => {
        const project = new Project(stack, "team", { config: { "features.networks": true } });
        const [left, right] = [ovnNetwork(stack, "left", 1), ovnNetwork(stack, "right", 2, project)];
        if (hasPeer) new NetworkPeer(stack, "out", { network: left, targetNetwork: right });
      };
    const theirs = { name: "theirs", target_project: "default", target_network: "left" };
    const pair = () => server.api("POST", "/1.0/networks/right/peers?project=team", theirs);
    const part = () => server.api("DELETE", "/1.0/networks/right/peers/theirs?project=team");

    await deployer.deploy(app(true));
    await pair();
    expect((await deployer.plan(app(false))).notices).toMatchObject([
      { path: "s/out", message: expect.stringContaining('breaks the peer "theirs" on network "right"') },
    ]);
    await part();
    expect(await peersOf("left")).toMatchObject([{ status: "Errored" }]);
    await deployer.deploy(app(true));
    await pair();
    expect(await peersOf("left")).toMatchObject([{ status: "Created", target_project: "team" }]);
    await part();
  });

  it("ACLs that name themselves and each other come and go in one deploy", async () => {
    const app =
      (isMutual: boolean): Define =>
      (stack) => {
        const web = new NetworkAcl(stack, "web", {
          ingress: [{ action: "allow", source: "web" }],
          egress: isMutual ? [{ action: "allow", destination: "db" }] : [],
        });
        if (isMutual) new NetworkAcl(stack, "db", { ingress: [{ action: "allow", source: web }] });
      };
    for (const isMutual of [true, false, true]) await deployer.deploy(app(isMutual));
    expect((await server.api("GET", "/1.0/network-acls/web")).egress).toMatchObject([{ destination: "db" }]);
    await deployer.destroy();
    expect(await server.api("GET", "/1.0/network-acls")).toEqual([]);
  });
});

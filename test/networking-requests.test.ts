import {
  Network,
  NetworkAcl,
  NetworkAddressSet,
  NetworkForward,
  NetworkIntegration,
  NetworkLoadBalancer,
  NetworkPeer,
} from "@lxdcdk/core";
import { afterEach, beforeAll, expect, it } from "vitest";
import { type Define, Deployer, expectSuccess, summaryOf } from "./support/deployer.js";
import { advertising } from "./support/pretending.js";
import { type Fault, type FaultProxy, startProxy } from "./support/proxy.js";
import { cleaningUp } from "./support/servers.js";

const SETS = "/1.0/network-address-sets";
const LISTENER = { network: "lxdbr0", listenAddress: "203.0.113.1" };

function success(metadata: unknown): Fault {
  return { reply: { status: 200, body: { type: "sync", status: "Success", status_code: 200, metadata } } };
}

// These daemons are too old for some features. What a newer one answers is taken from the servers' API types.
cleaningUp.describeServers("networking on other versions of the server", (server) => {
  let proxy: FaultProxy;
  let deployer: Deployer;
  beforeAll(async () => {
    proxy = await startProxy(server.sandbox);
    deployer = new Deployer({ env: proxy.env }, "s");
    return () => proxy.close();
  });
  afterEach(() => proxy.reset());

  /** A server with address sets, which shows these and accepts every write to them. */
  function showSets(...sets: object[]): void {
    proxy.reset();
    proxy.hook = advertising(
      { with: ["network_address_set"], without: ["network_address_set_ip_ranges"] },
      ({ url, isWrite }) => {
        if (!url.startsWith(SETS)) return undefined;
        return success(isWrite ? null : url.startsWith(`${SETS}?`) ? sets : sets[0]);
      },
    );
  }

  it.each<[string, Define]>([
    ["network_address_set", (stack) => new NetworkAddressSet(stack, "office")],
    ["network_integrations", (stack) => new NetworkIntegration(stack, "region")],
    ["network_load_balancer", (stack) => new NetworkLoadBalancer(stack, "public", LISTENER)],
    ["network_peer", (stack) => new NetworkPeer(stack, "out", { network: "lxdbr0", targetNetwork: "right" })],
    ["network_acl_stateless", (stack) => new NetworkAcl(stack, "web", { egress: [{ action: "allow-stateless" }] })],
    [
      "network_forward_snat",
      (stack) =>
        new NetworkForward(stack, "public", {
          ...LISTENER,
          ports: [{ listenPort: 80, targetAddress: "10.99.0.2", snat: true }],
        }),
    ],
  ])("the plan names the missing extension %s", async (missing, app) => {
    proxy.hook = advertising({ without: [missing] });
    await expect(deployer.plan(app)).rejects.toThrow(new RegExp(`\\b${missing}\\b`));
  });

  it("a tenant may name an uplink that it is not shown", async () => {
    const app: Define = (stack) => new Network(stack, "lan", { type: "ovn", uplink: "unseen", project: "team" });
    await server.api("POST", "/1.0/projects", { name: "team" });
    // Incus 7 lets a project have networks only where OVN runs.
    const show = (...names: string[]) => {
      const metadata = names.map((name) => ({ name, config: { "features.networks": "true" } }));
      proxy.hook = ({ url }) =>
        url.startsWith("/1.0/projects?") ? { rewrite: ({ body }) => Object.assign(body, { metadata }) } : undefined;
    };
    show("default", "team");
    await expect(deployer.plan(app)).rejects.toThrow('"unseen" is neither declared nor on the server');
    show("team");
    expect(summaryOf(await deployer.plan(app))).toEqual(["create s/lan none"]);
    await server.api("DELETE", "/1.0/projects/team");
  });

  it("an address set is created, compared, updated, renamed and deleted", async () => {
    const app =
      (addresses: string[], name = "office"): Define =>
      (stack) =>
        new NetworkAddressSet(stack, "set", { name, addresses });
    const writesOf = async (define: Define) => {
      expectSuccess(await deployer.attempt(define));
      return proxy.writes.map(({ method, url, body }) => [`${method} ${url}`, body]);
    };
    const one = `${SETS}/office?project=default`;

    showSets();
    await expect(deployer.plan(app(["10.0.0.1-10.0.0.9"]))).rejects.toThrow("network_address_set_ip_ranges");
    const creation = await writesOf(app(["10.0.0.1"]));
    const config = { "user.lxdcdk": expect.any(String) };
    expect(creation).toMatchObject([
      [`POST ${SETS}?project=default`, { name: "office", addresses: ["10.0.0.1"], config }],
    ]);

    const stored = { description: "", ...creation[0]?.[1], used_by: [], project: "default" };
    showSets(stored);
    expect(await writesOf(app(["10.0.0.1"]))).toEqual([]);
    expect(await writesOf(app(["10.0.0.2"]))).toMatchObject([[`PUT ${one}`, { addresses: ["10.0.0.2"], config }]]);
    showSets(stored);
    await deployer.attempt(app(["10.0.0.1"], "branch"));
    expect(proxy.writes).toContainEqual(
      expect.objectContaining({ method: "POST", url: one, body: { name: "branch" } }),
    );
    showSets(stored);
    expect(await writesOf(() => {})).toEqual([[`DELETE ${one}`, undefined]]);
  });

  it("an address set comes before the ACL that names it", async () => {
    showSets();
    const acl: Define = (stack) =>
      new NetworkAcl(stack, "admit", { ingress: [{ action: "allow", source: "$office" }] });
    await expect(deployer.plan(acl)).rejects.toThrow('address set "office"');
    const plan = await deployer.plan((stack, app) => [acl(stack, app), new NetworkAddressSet(stack, "office")]);
    expect(plan.changes.map(({ name }) => name)).toEqual(["office", "admit"]);
  });
});

import { Container, Network, NetworkAcl, NetworkForward, NetworkZone, NetworkZoneRecord, Project } from "@lxdcdk/core";
import { afterEach, beforeAll, expect, it } from "vitest";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { type FaultProxy, startProxy } from "./support/proxy.js";
import { describeServers } from "./support/servers.js";

const LISTEN = "203.0.113.1";
const SUBNET = { ipv4: { address: "10.72.0.1/24" }, ipv6: "none" } as const;

describeServers("networking on bridges", (server) => {
  let proxy: FaultProxy;
  let deployer: Deployer;
  beforeAll(async () => {
    proxy = await startProxy(server.sandbox);
    deployer = new Deployer({ env: proxy.env }, "s");
    return () => proxy.close();
  });
  afterEach(async () => {
    proxy.reset();
    await deployer.destroy();
  });
  const get = (path: string) => server.api("GET", `/1.0/${path}`);

  it("a forward to a container's address carries traffic, and outlasts an edit and a stop", async () => {
    const app =
      (note: string, running = true, listenPort = 80): Define =>
      (stack) => {
        const web = new Container(stack, "web", { image: "busybox", running, config: { "user.note": note } });
        const ports = [{ listenPort, targetPort: 8080, targetAddress: web.ipv4Address }];
        new NetworkForward(stack, "public", { network: "lxdbr0", listenAddress: LISTEN, ports });
      };
    await deployer.deploy(app("one"));
    await server.sh("web", "echo hello >/srv/index.html; httpd -p 8080 -h /srv");
    await server.sandbox.run(["ip", "route", "add", LISTEN, "dev", "lxdbr0"]);
    expect(await server.sandbox.run(["busybox", "wget", "-qO-", `http://${LISTEN}/`])).toBe("hello\n");
    expect(summaryOf(await deployer.plan(app("one", true, 81)))).toEqual(["update s/public live"]);

    proxy.reset();
    expect(summaryOf((await deployer.deploy(app("two"))).plan)).toEqual(["update s/web none"]);
    expect(summaryOf((await deployer.deploy(app("two", false))).plan)).toEqual(["update s/web interrupt"]);
    expect(proxy.writes.filter(({ url }) => url.includes("/forwards"))).toEqual([]);
  });

  it("a row of containers hand their fixed addresses on in one deploy", async () => {
    const row =
      (first: number): Define =>
      (stack) => {
        for (const n of [0, 1, 2]) {
          new Container(stack, `c${n}`, { nics: { eth0: { network: "lxdbr0", ipv4Address: `10.99.0.${first + n}` } } });
        }
      };
    await deployer.deploy(row(10));
    await deployer.deploy(row(11));
    expect((await get("instances/c0")).devices.eth0["ipv4.address"]).toBe("10.99.0.11");
  });

  it("what the server respells is no change", async () => {
    await deployer.deploy((stack) => {
      const acl = new NetworkAcl(stack, "web", {
        ingress: [{ action: "allow", protocol: "tcp", description: " web " }],
      });
      acl.addOverride(["ingress", 0, "source"], "10.0.0.1 , 10.0.0.2");
      acl.addOverride(["ingress", 0, "destination"], "");
      const network = new Network(stack, "br0", { ipv4: "none", ipv6: { address: "fd72::1/64" } });
      const forward = new NetworkForward(stack, "public", {
        network,
        listenAddress: "2001:DB8:0:0::01",
        description: "public\n",
        config: { target_address: "FD72:0:0::0002" },
        ports: [{ listenPort: 80, targetAddress: "fd72::3" }],
      });
      forward.addOverride(["ports", 0, "listen_port"], "80, 443");
    });
    expect((await get("network-acls/web")).ingress).toMatchObject([
      { source: "10.0.0.1,10.0.0.2", description: "web" },
    ]);
    expect(await get("networks/br0/forwards/2001:db8::1")).toMatchObject({
      description: "public",
      config: { target_address: "fd72::2" },
      ports: [{ listen_port: "80,443" }],
    });
  });

  it("an edit to a forward keeps what someone else writes at the same moment", async () => {
    const url = `/1.0/networks/lxdbr0/forwards/${LISTEN}`;
    const app =
      (targetAddress: string): Define =>
      (stack) =>
        new NetworkForward(stack, "public", {
          network: "lxdbr0",
          listenAddress: LISTEN,
          targetAddress,
          ignoreChanges: ["user.*", "ports"],
        });
    await deployer.deploy(app("10.99.0.2"));
    const theirs = {
      config: { "user.theirs": "kept" },
      ports: [{ protocol: "tcp", listen_port: "22", target_address: "10.99.0.9" }],
    };
    proxy.hook = async ({ isWrite }) => void (isWrite && (await server.api("PATCH", url, theirs)));
    await deployer.deploy(app("10.99.0.3"));
    expect(await server.api("GET", url)).toMatchObject({
      ...theirs,
      config: { ...theirs.config, target_address: "10.99.0.3" },
    });
  });

  it("a network or a zone is not deleted while something foreign lives in it", async () => {
    await deployer.deploy((stack) => [new Network(stack, "br0", SUBNET), new NetworkZone(stack, "example.net")]);
    await server.api("POST", "/1.0/networks/br0/forwards", { listen_address: LISTEN });
    await server.api("POST", "/1.0/network-zones/example.net/records", { name: "theirs" });
    const refusal = await deployer.destroy().catch((error: Error) => error.message);
    expect(refusal).toContain(`forward "${LISTEN}"`);
    expect(refusal).toContain('record "theirs"');
    const renamed: Define = (stack) => [
      new Network(stack, "br0", SUBNET),
      new NetworkZone(stack, "example.net", { name: "example.org" }),
    ];
    await expect(deployer.plan(renamed)).rejects.toThrow('record "theirs"');
    await server.api("DELETE", `/1.0/networks/br0/forwards/${LISTEN}`);
    await server.api("DELETE", "/1.0/network-zones/example.net/records/theirs");
  });

  it("an ACL is renamed while nothing uses it, and the plan refuses once something does", async () => {
    const app =
      (name: string, isUsed: boolean): Define =>
      (stack) => {
        const acl = new NetworkAcl(stack, "acl", { name, ingress: [{ action: "allow" }] });
        if (isUsed) new Network(stack, "br0", { ...SUBNET, acls: [acl] });
      };
    await deployer.deploy(app("one", false));
    proxy.reset();
    expect(summaryOf((await deployer.deploy(app("two", false))).plan)).toEqual(["rename s/acl none"]);
    expect(proxy.writes.map(({ method }) => method)).not.toContain("DELETE");
    await deployer.deploy(app("two", true));
    await expect(deployer.plan(app("three", true))).rejects.toThrow(/cannot rename this ACL .* network "br0"/);
    await deployer.deploy(app("three", false));
    expect(await get("network-acls")).toEqual(["/1.0/network-acls/three"]);
  });

  it("a forward follows its network's new name, and is made again for a new listen address", async () => {
    const app =
      (name: string, listenAddress: string): Define =>
      (stack) =>
        new NetworkForward(stack, "public", { network: new Network(stack, "net", { ...SUBNET, name }), listenAddress });
    await deployer.deploy(app("br0", LISTEN));
    await deployer.deploy(app("br1", LISTEN));
    expect(await get("networks/br1/forwards?recursion=1")).toMatchObject([{ listen_address: LISTEN }]);
    await deployer.deploy(app("br1", "203.0.113.2"));
    expect(await get("networks/br1/forwards?recursion=1")).toMatchObject([{ listen_address: "203.0.113.2" }]);
  });

  it("a zone gets a new name by being made again with its records, and its network follows", async () => {
    const app =
      (name: string): Define =>
      (stack) => {
        const zone = new NetworkZone(stack, "zone", { name });
        new NetworkZoneRecord(stack, "www", { zone, entries: [{ type: "A", value: "192.0.2.1" }] });
        new Network(stack, "br0", { ...SUBNET, config: { "dns.zone.forward": zone.name } });
      };
    await deployer.deploy(app("example.net"));
    await deployer.deploy(app("example.org"));
    expect(await get("network-zones")).toEqual(["/1.0/network-zones/example.org"]);
    expect((await get("network-zones/example.org/records/www")).entries).toEqual([{ type: "A", value: "192.0.2.1" }]);
  });

  it("a zone is found in the project where this server keeps it, also by a network of another", async () => {
    await deployer.deploy((stack) => {
      const feature = server.flavor === "lxd" ? "features.networks" : "features.networks.zones";
      const project = new Project(stack, "team", { config: { [feature]: true } });
      const zone = new NetworkZone(stack, "team.example", { project });
      new Network(stack, "br0", { ...SUBNET, config: { "dns.zone.forward": zone.name } });
      new NetworkZoneRecord(stack, "www", { zone });
    });
    expect(await get("network-zones/team.example/records/www?project=team")).toMatchObject({ name: "www" });
  });

  it("the plan refuses a forward whose target is, or would be, outside the subnet", async () => {
    const app =
      (address: string, targetAddress?: string): Define =>
      (stack) => {
        const network = new Network(stack, "br0", { ...SUBNET, ipv4: { address } });
        if (targetAddress) new NetworkForward(stack, "public", { network, listenAddress: LISTEN, targetAddress });
      };
    await expect(deployer.plan(app("10.72.0.1/24", "10.73.0.2"))).rejects.toThrow("10.73.0.2 is outside 10.72.0.1/24");
    await deployer.deploy(app("10.72.0.1/24", "10.72.0.2"));
    await expect(deployer.plan(app("10.73.0.1/24", "10.72.0.2"))).rejects.toMatchObject({
      problems: [{ message: expect.stringContaining("10.72.0.2, which is outside 10.73.0.1/24") }],
    });
    await deployer.deploy(app("10.72.0.1/16", "10.72.9.2"));
    await deployer.deploy(app("10.73.0.1/24"));
  });

  it("a container on a macvlan network gets a lease, and a forward there is refused", async () => {
    await server.sandbox.run(["ip", "link", "add", "wire0", "up", "type", "veth", "peer", "name", "wire1"]);
    await server.sandbox.run(["ip", "link", "set", "wire1", "master", "lxdbr0", "up"]);
    const app: Define = (stack) => {
      const network = new Network(stack, "lan", { type: "macvlan", parent: "wire0" });
      new Container(stack, "web", { image: "busybox", nics: { eth0: { network } }, waitFor: { ipv4: true } });
    };
    await deployer.deploy(app);
    expect(await server.sh("web", "ip -4 address show eth0")).toContain("inet 10.99.0.");
    const withForward: Define = (stack, root) => [
      app(stack, root),
      new NetworkForward(stack, "public", { network: "lan", listenAddress: LISTEN }),
    ];
    await expect(deployer.plan(withForward)).rejects.toThrow(/type bridge or ovn, .* of type macvlan/);
  });
});

import { type ContainerProps, Network, NetworkForward, Profile, Project, type Stack } from "@lxdcdk/core";
import { expect, it, vi } from "vitest";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { failuresOf } from "./support/guest.js";
import { usually } from "./support/servers.js";
import { container, instanceOn, watched } from "./support/shortcuts.js";
import { identityOf } from "./support/witness.js";

usually("incus").describeServers("edits that no order of single writes can make", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  const interfacesIn = (name: string) => server.sh(name, "ls /sys/class/net | xargs");

  it("gives a NIC another key, on the instance or in its profile, and puts the old one back if that fails", async () => {
    const nic = { network: "lxdbr0", name: "eth0" };
    const app =
      (key: string, config = {}): Define =>
      (stack) => {
        const profiles = [new Profile(stack, "wired", { rootDisk: { pool: "default" }, nics: { [key]: nic } })];
        container("heir", { profiles })(stack);
        const nics = { [key]: { ...nic, ipv4Address: "10.99.0.77", config } };
        container("own", { profiles: [], rootDisk: { pool: "default" }, nics })(stack);
      };
    const site = deployer("nics");
    await site.deploy(app("eth0"));
    const { plan } = await site.deploy(app("lan"));
    expect(summaryOf(plan)).toEqual(["update nics/own interrupt", "update nics/wired interrupt"]);
    expect([await interfacesIn("own"), await interfacesIn("heir")]).toEqual(["eth0 lo", "eth0 lo"]);

    const refused = await site.attempt(app("wan", { host_name: "not an interface" }), { only: ["nics/own"] });
    expect(Object.keys(failuresOf(refused))).toEqual(["nics/own"]);
    expect(await interfacesIn("own")).toBe("eth0 lo");
    expect((await site.plan(app("lan"))).changes).toEqual([]);
  });

  it("leaves nothing of an interim state after a cut, even where drift is kept", async () => {
    const app =
      (key: string): Define =>
      (stack) => {
        const [first, second] = ["eth0", "lan"].map(
          (name) => new Profile(stack, name, { nics: { [name]: { network: "lxdbr0", name: "eth0" } } }),
        );
        const profiles = [key === "eth0" ? first! : second!];
        container("keeper", { profiles, rootDisk: { pool: "default" }, drift: "keep" })(stack);
      };
    const [site, proxy] = await watched(server, "keeps");
    await site.deploy(app("eth0"));
    for (const next of ["eth0", "lan"]) {
      proxy.hook = ({ isWrite }) => (isWrite ? { cut: "after", stayDead: true } : undefined);
      await site.attempt(app("lan"));
      await vi.waitFor(async () => expect(await interfacesIn("keeper")).toBe("lo"), 20_000);
      proxy.reset();
      await site.deploy(app(next));
      const { devices } = await instanceOn(server, "keeper");
      expect([Object.keys(devices), await interfacesIn("keeper")]).toEqual([["root"], "eth0 lo"]);
    }
  });

  it("moves a NIC to the network that another leaves, and both keep their MAC addresses", async () => {
    const app = (first: string, second: string) => (stack: Stack) => {
      for (const name of ["shiftbr1", "shiftbr2"]) new Network(stack, name, { ipv4: "none", ipv6: "none" });
      container("shifted", { nics: { eth0: { network: first }, eth1: { network: second } } })(stack);
    };
    const addresses = () => server.sh("shifted", "cat /sys/class/net/eth?/address");
    await deployer("shift").deploy(app("lxdbr0", "shiftbr1"));
    const before = await addresses();
    await deployer("shift").deploy(app("shiftbr1", "shiftbr2"));
    expect(await addresses()).toBe(before);
  });

  it("moves a bridge to another subnet with its fixed addresses and its forward, wherever the deploy is cut", async () => {
    const app =
      (first: number): Define =>
      (stack) => {
        const at = (offset: number) => `203.0.113.${first + offset}`;
        const network = new Network(stack, "movingbr", { ipv4: { address: `${at(1)}/25` }, ipv6: "none" });
        const rootDisk = { pool: "default" };
        const profile = new Profile(stack, "fixed", { rootDisk, nics: { eth0: { network, ipv4Address: at(6) } } });
        container("direct", { nics: { eth0: { network, ipv4Address: at(5) } } })(stack);
        container("inherits", { profiles: [profile], running: false })(stack);
        const ports = [{ listenPort: 80, targetAddress: at(5) }];
        new NetworkForward(stack, "public", { network, listenAddress: "198.51.100.1", ports });
      };
    const [site, proxy] = await watched(server, "subnet");
    await site.deploy(app(0));
    const { pid } = await identityOf(server, "direct");
    proxy.reset();
    await site.deploy(app(128));
    const writes = proxy.writes.length;
    expect((await instanceOn(server, "direct")).devices.eth0["ipv4.address"]).toBe("203.0.113.133");

    for (let cut = 1; cut <= writes; cut += 2) {
      const wanted = app(cut % 4 === 1 ? 0 : 128);
      proxy.reset();
      let seen = 0;
      proxy.hook = ({ isWrite }) => (isWrite && ++seen === cut ? { cut: "after", stayDead: true } : undefined);
      await site.attempt(wanted);
      proxy.reset();
      await site.deploy(wanted);
    }
    expect((await identityOf(server, "direct")).pid).toBe(pid);
  });

  it("sets, raises and lowers a project's limits together with its instances'", async () => {
    const app =
      (total: string | undefined, sizes: Record<string, string | undefined>, props = {}): Define =>
      (stack) => {
        const project = new Project(stack, "quota", {
          features: { images: false },
          limits: { memory: total },
          ...props,
        });
        for (const [name, memory] of Object.entries(sizes)) {
          const common = { project, profiles: [], rootDisk: { pool: "default" }, running: false };
          container(name, { ...common, limits: { memory }, privileged: total === undefined })(stack);
        }
      };
    const site = deployer("limits");
    await site.deploy(app(undefined, { one: undefined }));
    await site.deploy(app("256MiB", { one: "256MiB" }, { restricted: true }));
    await site.deploy(app("512MiB", { one: "384MiB", two: "128MiB" }));
    const { plan } = await site.deploy(app("256MiB", { one: "128MiB", two: "128MiB" }));
    expect(plan.changes.map(({ name }) => name)).toEqual(["one", "quota"]);
    const more = { limits: { memory: "128MiB", containers: 2, processes: undefined } };
    await site.deploy(app("128MiB", { one: "64MiB", two: "64MiB" }, more));
    expect((await server.api("GET", "/1.0/projects/quota")).config).toMatchObject({ "limits.memory": "128MiB" });
  });

  it("hands a proxy's port to another container, and swaps two ports and two addresses", async () => {
    const app =
      (ports: Record<string, number | undefined>): Define =>
      (stack) => {
        for (const [name, port] of Object.entries(ports)) {
          const props: ContainerProps = {
            nics: { eth0: { network: "lxdbr0", ipv4Address: port && `10.99.0.${port - 8000}` } as never },
            proxies: port ? { http: { listen: `tcp:0.0.0.0:${port}`, connect: "tcp:127.0.0.1:80" } } : {},
          };
          container(name, props)(stack);
        }
      };
    const answerAt = (port: number) =>
      vi.waitFor(() => server.sandbox.run(["busybox", "wget", "-qO-", `http://127.0.0.1:${port}`]), 20_000);
    const site = deployer("ports");
    await site.deploy(app({ left: 8081, right: undefined }));
    for (const name of ["left", "right"]) await server.sh(name, `echo ${name} >/srv/index.html; httpd -h /srv`);
    await site.deploy(app({ left: undefined, right: 8081 }));
    expect(await answerAt(8081)).toBe("right\n");
    await site.deploy(app({ left: 8081, right: 8082 }));
    await site.deploy(app({ left: 8082, right: 8081 }));
    expect([await answerAt(8081), await answerAt(8082)]).toEqual(["right\n", "left\n"]);
  });

  it("moves a root disk from one profile to another and back, under a running container", async () => {
    const app = (holder: string) => (stack: Stack) => {
      const profiles = ["early", "late"].map(
        (name) => new Profile(stack, name, name === holder ? { rootDisk: { pool: "default" } } : {}),
      );
      container("rooted", { profiles })(stack);
    };
    const site = deployer("roots");
    await site.deploy(app("early"));
    const before = await identityOf(server, "rooted");
    for (const holder of ["late", "early"]) {
      const { plan } = await site.deploy(app(holder));
      expect(new Set(plan.changes.map(({ impact }) => impact))).toEqual(new Set(["none"]));
    }
    expect([await identityOf(server, "rooted"), (await instanceOn(server, "rooted")).devices]).toEqual([before, {}]);
  });
});

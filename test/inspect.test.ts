import { Network, Output, Profile, Secret, type Stack, StoragePool, Volume } from "@lxdcdk/core";
import type { Explanation } from "@lxdcdk/lxd";
import { beforeAll, expect, it } from "vitest";
import { Deployer } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { container } from "./support/shortcuts.js";

const linesOf = ({ entries }: Explanation): string[] =>
  entries.map(({ field, value, source, overrides }) =>
    [
      `${field.slice(1).join(".")}: ${value} from ${source}`,
      ...overrides.map((it) => `${it.value} from ${it.source}`),
    ].join(", over "),
  );

const define = (nesting: boolean) => (stack: Stack) => {
  const pool = new StoragePool(stack, "tank", {
    driver: "dir",
    config: { "volume.snapshots.expiry": "1d", "volume.snapshots.pattern": "pool%d" },
  });
  new Volume(stack, "data", { pool, config: { "snapshots.pattern": "own%d" } });
  const base = new Profile(stack, "base", {
    limits: { cpu: 1, processes: 100 },
    environment: { TOKEN: Secret.fromEnv("TOKEN") },
    nics: { eth0: { network: "lxdbr0", config: { "limits.ingress": "1Mbit" } } },
  });
  const web = container("web", {
    profiles: ["default", base],
    limits: { processes: 200 },
    nics: { eth0: { network: "lxdbr0", ipv4Address: "10.99.0.5" } },
    config: { "security.nesting": nesting || undefined },
  })(stack);
  const bridge = new Network(stack, "ownbr", { ipv4: "none", ipv6: "none" });
  const loopback = Network.fromName(stack, "lo");
  const values = { merged: web.mergedConfig, cpu: web.configValue("limits.cpu"), type: bridge.type };
  const more = { managed: bridge.managed, hostType: loopback.type, hostManaged: loopback.managed };
  for (const [name, value] of Object.entries({ ...values, ...more })) new Output(stack, name, { value });
};

usually("lxd").describeServers("looking at a server", (server) => {
  let app: Deployer;
  let outputs: Record<string, any>;
  beforeAll(async () => {
    app = new Deployer({ env: { ...server.sandbox.env, TOKEN: "canary" } }, "shop");
    await app.deploy(define(false));
    outputs = Object.fromEntries((await app.deploy(define(true))).outputs.map((output) => [output.name, output]));
    await server.cli("init", "--empty", "foreign", "--profile", "default", "--profile", "base");
  });

  it("lists stacks with states, addresses, pending restarts and unfinished work", async () => {
    const broken = container("broken", { waitFor: { command: ["false"], timeout: 1 } });
    await new Deployer({ env: server.sandbox.env }, "ailing").attempt(broken);
    const [ailing, shop, ...others] = await app.withEngine((engine) => engine.list());
    expect(others).toEqual([]);
    expect(ailing?.resources).toMatchObject([{ name: "broken", unfinished: "not yet up and healthy" }]);
    expect(shop).toMatchObject({ name: "shop", project: "default", remote: "local" });
    expect(shop?.resources.map(({ name }) => name)).toEqual(["base", "data", "ownbr", "tank", "web"]);
    expect(shop?.resources.at(-1)).toMatchObject({
      ...{ path: "shop/web", noun: "container", status: "Running", addresses: ["10.99.0.5"] },
      ...{ pendingRestart: ["security.nesting"], retained: false, unfinished: null },
    });
  });

  it("explains each key and device of a container, without secrets or the server's own keys", async () => {
    expect(linesOf(await app.withEngine((engine) => engine.explain("shop/web")))).toEqual([
      'environment.TOKEN: null from profile "base"',
      'limits.cpu: 1 from profile "base"',
      'limits.processes: 200 from the instance, over 100 from profile "base"',
      "security.nesting: true from the instance",
      "eth0.ipv4.address: 10.99.0.5 from the instance",
      'eth0.limits.ingress: null from the instance, over 1Mbit from profile "base"',
      'eth0.name: null from the instance, over eth0 from profile "default"',
      'eth0.network: lxdbr0 from the instance, over lxdbr0 from profile "base", over lxdbr0 from profile "default"',
      'eth0.type: nic from the instance, over nic from profile "base", over nic from profile "default"',
      'root.path: / from profile "default"',
      'root.pool: default from profile "default"',
      'root.type: disk from profile "default"',
    ]);
  });

  it("explains a volume, one key and a foreign container, and says what is not there", () =>
    app.withEngine(async (engine) => {
      expect(linesOf(await engine.explain("data"))).toEqual([
        'snapshots.expiry: 1d from pool "tank"',
        'snapshots.pattern: own%d from the volume, over pool%d from pool "tank"',
      ]);
      const secret = await engine.explain("foreign", { key: "environment.TOKEN" });
      expect(secret.entries).toMatchObject([{ value: null, secret: true, source: 'profile "base"' }]);
      await expect(engine.explain("absent")).rejects.toThrow('There is no instance or volume "absent"');
      await expect(engine.explain("web", { key: "limits.cpus" })).rejects.toThrow('no key or device "limits.cpus"');
    }));

  it("looks up live resources and their owners", () =>
    app.withEngine(async (engine) => {
      expect(await engine.lookUp("instance", { name: "foreign" })).toMatchObject([
        { owner: null, spec: { profiles: ["default", "base"] } },
      ]);
      const [volume, ...others] = await engine.lookUp("volume", { project: "default" });
      expect([volume?.pool, volume?.owner, others]).toEqual(["tank", { stack: "shop", path: "shop/data" }, []]);
      expect(volume?.spec.config).toEqual({ "snapshots.expiry": "1d", "snapshots.pattern": "own%d" });
      expect(await engine.lookUp("volume", { project: "absent" })).toEqual([]);
      expect(await engine.lookUp("server")).toMatchObject([
        { spec: { server: server.flavor, api_extensions: expect.arrayContaining(["projects"]) } },
      ]);
      expect(await engine.lookUp("cluster-member")).toEqual([]);
      await expect(engine.lookUp("container")).rejects.toThrow('"container"');
    }));

  it("gives a container's merged config, and a network's type and whether it is managed", () => {
    const { merged, ...plain } = outputs;
    expect(merged).toMatchObject({ sensitive: true, value: { "limits.cpu": "1", "limits.processes": "200" } });
    expect(Object.keys(merged.value).filter((key) => /^volatile|lxdcdk/.test(key))).toEqual([]);
    expect(plain).toMatchObject({
      cpu: { value: "1", sensitive: false },
      ...{ type: { value: "bridge" }, managed: { value: true } },
      ...{ hostType: { value: "loopback" }, hostManaged: { value: false } },
    });
  });
});

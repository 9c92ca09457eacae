import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { ClusterGroup, Container, Network, type Stack, StoragePool, type StoragePoolProps } from "@lxdcdk/core";
import { beforeAll, beforeEach, expect, it, vi } from "vitest";
import { type Cluster, startCluster } from "./rigs/cluster.js";
import { Deployer, summaryOf } from "./support/deployer.js";
import { editsOf } from "./support/edits.js";
import { advertising } from "./support/pretending.js";
import { type FaultProxy, INTERFACE_VANISHED, startProxy } from "./support/proxy.js";
import { race } from "./support/racing.js";
import { usually } from "./support/servers.js";

const MEMBERS = ["m1", "m2", "m3"] as const;
type Member = (typeof MEMBERS)[number];

const byMember = <Value>(of: (member: Member) => Value) => ({ m1: of("m1"), m2: of("m2"), m3: of("m3") });
// Without addresses there is no dnsmasq to wait for.
const BRIDGE = { ipv4: "none", ipv6: "none" } as const;

usually("lxd").describeFlavors("pools and networks on a cluster", (flavor) => {
  let cluster: Cluster;
  let proxy: FaultProxy;
  const deployer = (name: string) => new Deployer({ env: proxy.env }, name);
  const get = (path: string) => cluster.m1.api("GET", `/1.0/${path}`);
  const keyOnEach = (path: string, key: string) =>
    Promise.all(MEMBERS.map(async (member) => (await get(`${path}?target=${member}`)).config[key]));
  const folder = (member: Member, name: string) => {
    const path = join(cluster[member].sandbox.dir, name);
    mkdirSync(path, { recursive: true });
    return path;
  };
  const pool = (stack: Stack, name: string, props: Partial<StoragePoolProps> = {}) =>
    new StoragePool(stack, name, {
      driver: "dir",
      memberConfig: byMember((member) => ({ source: folder(member, name) })),
      ...props,
    });

  beforeAll(async () => {
    cluster = await startCluster(flavor);
    proxy = await startProxy(cluster.m1.sandbox);
    for (const member of MEMBERS) {
      await cluster[member].sandbox.run(["ip", "link", "add", `${member}a`, "type", "veth", "peer", `${member}b`]);
    }
    return async () => {
      await proxy.close();
      await cluster.stop();
    };
  });
  beforeEach(() => proxy.reset());

  it("lets one deploy at a time change a stack, whichever member each is sent to", async () => {
    const define = (stack: Stack) => new Network(stack, "raced", BRIDGE);
    const results = await race(
      MEMBERS.map((member) => [new Deployer({ env: cluster[member].sandbox.env }, "raced"), define]),
    );
    expect(results.map(({ ok, outcomes }) => `${ok} ${outcomes.length}`).sort()).toEqual([
      "true 0",
      "true 0",
      "true 1",
    ]);
    await deployer("raced").destroy();
  });

  it("makes each from one declaration, and changes and restores a member's own keys", async () => {
    const site = deployer("site");
    const version = (port: string, ignoreChanges?: string[]) => (stack: Stack) => {
      pool(stack, "fast", { config: { "volume.snapshots.expiry": "1d" } });
      const memberConfig = { m1: { "bridge.external_interfaces": "m1a" }, m2: { "bridge.external_interfaces": port } };
      new Network(stack, "lan", { ...BRIDGE, description: "The office", memberConfig, ignoreChanges });
    };
    const ports = () => keyOnEach("networks/lan", "bridge.external_interfaces");
    await site.deploy(version("m2a"));
    expect(await get("storage-pools/fast")).toMatchObject({
      status: "Created",
      config: { "volume.snapshots.expiry": "1d" },
    });
    expect(await keyOnEach("storage-pools/fast", "source")).toEqual(MEMBERS.map((member) => folder(member, "fast")));
    expect(await get("networks/lan")).toMatchObject({ status: "Created", description: "The office" });
    expect(await ports()).toEqual(["m1a", "m2a", undefined]);

    const { plan } = await site.deploy(version("m2b"));
    expect(editsOf(plan)).toEqual(["site/lan bridge.external_interfaces@m2: m2a -> m2b"]);
    expect(await cluster.m2.sandbox.run(["ip", "link", "show", "master", "lan"])).toContain("m2b");

    await cluster.m1.cli("network", "set", "lan", "bridge.external_interfaces=m3a", "--target=m3");
    const reverted = await site.deploy(version("m2b"));
    expect(editsOf(reverted.plan)).toEqual(["site/lan bridge.external_interfaces@m3: m3a -> null (drift)"]);
    expect(await ports()).toEqual(["m1a", "m2b", undefined]);
    for (const key of ["bridge.external_interfaces", "bridge.external_interfaces@m2"]) {
      expect(editsOf(await site.plan(version("m2a", [key])))).toEqual([]);
    }

    await site.destroy();
    await expect(get("storage-pools/fast")).rejects.toMatchObject({ status: 404 });
  });

  it("gives every member a key that is declared once, unless it has its own", async () => {
    const shared = deployer("shared");
    const version = (size?: string) => (stack: Stack) => {
      new Network(stack, "uplink", { type: "macvlan", parent: "rig0", memberConfig: { m3: { parent: "m3b" } } });
      new StoragePool(stack, "looped", { driver: "btrfs", size, memberConfig: { m2: { size: "192MiB" } } });
    };
    await shared.deploy(version("128MiB"));
    expect(await keyOnEach("networks/uplink", "parent")).toEqual(["rig0", "rig0", "m3b"]);
    await expect(shared.plan(version("120MiB"))).rejects.toThrow("size@m1: A pool cannot shrink");
    await shared.deploy(version(undefined));
    expect(await keyOnEach("storage-pools/looped", "size")).toEqual(["128MiB", "192MiB", "128MiB"]);
    await shared.destroy();
  });

  it.each([
    ["pool", "storage-pools/cut", (stack: Stack) => pool(stack, "cut", { description: "kept" })],
    ["network", "networks/cut", (stack: Stack) => new Network(stack, "cut", { ...BRIDGE, description: "kept" })],
  ])("finishes a %s whose deploy was killed after any of its writes", async (_, path, define) => {
    const killed = deployer("killed");
    for (const [writes, status] of [
      [1, "Pending"],
      [3, "Pending"],
      [4, "Created"],
    ] as const) {
      proxy.reset();
      // Reads are refused outright, since a dead proxy would have them retried for seconds.
      proxy.hook = ({ isWrite }) => {
        if (proxy.writes.length < writes) return undefined;
        return isWrite && proxy.writes.length === writes
          ? { cut: "after" }
          : { reply: { status: 400, body: { type: "error" } } };
      };
      expect((await killed.attempt(define)).ok).toBe(false);
      expect(await get(path)).toMatchObject({ status });

      proxy.reset();
      await killed.deploy(define);
      expect(proxy.writes.filter(({ method }) => method !== "PUT")).toHaveLength(4 - writes);
      expect(await get(path)).toMatchObject({ status: "Created", description: "kept" });
      await killed.destroy();
    }
  });

  it("finishes a pool that failed on one member, without undoing it on the others", async () => {
    const failing = deployer("failing");
    const version = (name: string, expiry: string) => (stack: Stack) => {
      const sources = byMember((member) => ({ source: folder(member, "slow") }));
      const memberConfig = { ...sources, m3: { source: join(cluster.m3.sandbox.dir, name) } };
      pool(stack, "slow", { memberConfig, config: { "volume.snapshots.expiry": expiry } });
    };
    const { outcomes } = await failing.attempt(version("misspelt", "1d"));
    expect(outcomes).toMatchObject([{ status: "failed", reason: expect.stringContaining("misspelt") }]);
    expect(await get("storage-pools/slow")).toMatchObject({ status: "Errored" });

    proxy.reset();
    await failing.deploy(version("slow", "2d"));
    expect(proxy.writes.map(({ method }) => method)).not.toContain("DELETE");
    expect(await get("storage-pools/slow")).toMatchObject({
      status: "Created",
      config: { "volume.snapshots.expiry": "2d" },
    });
    expect(readdirSync(folder("m3", "slow"))).toContain("custom");
    await failing.destroy();
  });

  it("leaves nothing in the way of a corrected declaration", async () => {
    const typo = deployer("typo");
    const refused = await typo.attempt((stack) =>
      pool(stack, "odd", { memberConfig: { m2: { "rsync.bwlimit": "1" } } }),
    );
    expect(refused.outcomes[0]?.reason).toMatch(/rsync.bwlimit.*member-specific/);
    await expect(get("storage-pools/odd")).rejects.toMatchObject({ status: 404 });

    // Only a physical network has this key, which the plan merely warns of.
    const odd = (config: Record<string, string>) => (stack: Stack) => new Network(stack, "odd", { ...BRIDGE, config });
    expect((await typo.attempt(odd({ "ipv4.gateway": "192.0.2.1/24" }))).outcomes[0]?.reason).toContain("ipv4.gateway");
    await typo.deploy(odd({}));
    await typo.destroy();
  });

  it("withdraws someone else's pending definition only with consent", async () => {
    const late = deployer("late");
    await cluster.m1.cli("storage", "create", "taken", "dir", `source=${folder("m2", "theirs")}`, "--target=m2");
    const define = (stack: Stack) => pool(stack, "taken");
    await expect(late.attempt(define)).rejects.toThrow("late/taken: This needs consent: adopt.");
    expect(proxy.writes).toEqual([]);
    await late.deploy(define, { adopt: ["late/taken"] });
    expect((await get("storage-pools/taken?target=m2")).config.source).toBe(folder("m2", "taken"));
    await late.destroy();
  });

  it("starts over with a bridge that failed because some other interface went meanwhile", async () => {
    let attempts = 0;
    proxy.hook = ({ method, url }) =>
      method === "POST" && !url.includes("target=") && ++attempts === 1
        ? { rewrite: (reply) => Object.assign(reply, INTERFACE_VANISHED) }
        : undefined;
    await deployer("racy").deploy((stack) => new Network(stack, "racybr", BRIDGE));
    expect(attempts).toBeGreaterThan(1);
    await deployer("racy").destroy();
  });

  it("puts a member in its next group before it leaves its last, however the server orders them", async () => {
    const site = deployer("groups");
    const groups = (all: Record<string, string[]>) => (stack: Stack) =>
      Object.entries(all).map(([name, members]) => new ClusterGroup(stack, name, { members }));
    let reads = 0;
    proxy.hook = ({ isWrite, url }) =>
      !isWrite && url.startsWith("/1.0/cluster/groups/")
        ? { rewrite: ({ body }) => ++reads % 3 && body.metadata?.members?.reverse() }
        : undefined;
    await site.deploy(groups({ default: ["m1"], old: ["m2", "m3"] }));
    await site.deploy(groups({ default: ["m1"], left: ["m2"], right: ["m3"] }));
    await site.deploy(groups({ default: ["m1"], left: ["m3"], right: ["m2"] }));
    expect(await get("cluster/groups/left")).toMatchObject({ members: ["m3"] });
    await site.destroy();
    expect(await get("cluster/groups?recursion=1")).toMatchObject([{ name: "default", members: { length: 3 } }]);
  });

  it("refuses in the plan what a cluster cannot do", async () => {
    const wrong = deployer("wrong");
    const withKeys = (memberConfig: Record<string, Record<string, string>>) =>
      wrong.plan((stack) => new Network(stack, "wrong", { memberConfig }));
    await expect(withKeys({ m4: { parent: "eth0" } })).rejects.toThrow('no member "m4". Its members are: m1, m2, m3.');
    await expect(withKeys({ m1: { "ipv4.nat": "true" } })).rejects.toThrow("ipv4.nat is the same for every member");

    const version = (name: string, source: string) => (stack: Stack) => {
      new Network(stack, "net", { ...BRIDGE, name });
      pool(stack, "fixed", { memberConfig: { m2: { source: folder("m2", source) } } });
    };
    await wrong.deploy(version("before", "first"));
    await expect(wrong.plan(version("after", "first"))).rejects.toThrow("A cluster cannot rename a network.");
    await expect(wrong.plan(version("before", "second"))).rejects.toThrow(/source@m2.*can be set only when/s);
    await wrong.destroy();
  });

  it("declares for each member what a newer server keeps apart", async () => {
    const memberConfig = byMember((member) => ({ "tunnel.t.local": `192.0.2.${member[1]}` }));
    const plan = () => deployer("newer").plan((stack) => new Network(stack, "newer", { memberConfig }));
    proxy.hook = advertising({ without: ["disk_wwn"] });
    await expect(plan()).rejects.toThrow("tunnel.t.local is the same for every member");
    proxy.hook = advertising({ with: ["disk_wwn"] });
    expect(editsOf(await plan())).toContain("newer/newer tunnel.t.local@m2: null -> 192.0.2.2");
  });

  it("says so when a member is lost in mid-deploy, and converges once it is back", async () => {
    const fleet = deployer("fleet");
    const version = (description: string, members: readonly Member[]) => (stack: Stack) => {
      pool(stack, "spread");
      new Network(stack, "fleet", { ...BRIDGE, description });
      for (const target of members) new Container(stack, `on-${target}`, { image: "busybox", target });
    };
    proxy.hook = async ({ url }) => {
      if (url.includes("on-m3/state")) await cluster.m3.sandbox.killDaemon();
      return undefined;
    };
    await fleet.deploy(version("old", []));
    const { outcomes } = await fleet.attempt(version("old", MEMBERS));
    expect(outcomes.filter(({ status }) => status !== "done")).toMatchObject([
      {
        change: { path: "fleet/on-m3" },
        status: "failed",
        reason: expect.stringContaining("cluster member seems to be down"),
      },
    ]);

    proxy.reset();
    const down = /"on-m3" cannot be read, because the cluster member "m3" is down/;
    await expect(fleet.plan(version("old", MEMBERS))).rejects.toMatchObject({
      problems: [{ path: "fleet/on-m3", message: expect.stringMatching(down) }],
    });
    await expect(fleet.destroy()).rejects.toThrow(down);
    await expect(fleet.plan(version("new", ["m1", "m2"]))).rejects.toThrow(
      '"m3" is down, and a network can be changed only',
    );
    const rest = await fleet.plan(version("old", ["m1", "m2"]));
    expect(rest).toMatchObject({ changes: [], notices: [{ message: expect.stringMatching(down) }] });
    expect(proxy.writes).toEqual([]);

    await cluster.m3.sandbox.restartDaemon();
    // The others call a member online a moment before they forward requests to it again.
    const isOnline = async () => (await get("cluster/members/m3")).status === "Online";
    const isBack = async () => (await isOnline()) && get("instances/on-m3/state").catch(() => false);
    await vi.waitUntil(isBack, { timeout: 90_000, interval: 500 });
    const { plan } = await fleet.deploy(version("old", MEMBERS));
    expect(summaryOf(plan)).toEqual(["update fleet/on-m3 none"]);
    expect(await get("instances/on-m3")).toMatchObject({ status: "Running", location: "m3" });
  });
});

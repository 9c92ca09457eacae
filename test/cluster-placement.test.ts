import {
  ClusterGroup,
  Container,
  type ContainerProps,
  NetworkForward,
  Profile,
  type Stack,
  Volume,
} from "@lxdcdk/core";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { type Cluster, startCluster } from "./rigs/cluster.js";
import { makeCertificate, trust } from "./rigs/https.js";
import { IS_INCUS_7 } from "./support/daemons.js";
import { Deployer, summaryOf } from "./support/deployer.js";
import { editsOf } from "./support/edits.js";
import { usually } from "./support/servers.js";
import { watched } from "./support/shortcuts.js";

const container = (stack: Stack, name: string, props: ContainerProps = {}) =>
  new Container(stack, name, { image: "busybox", ...props });
const volume = (stack: Stack, name: string, target?: string) => new Volume(stack, name, { pool: "default", target });
const mounting = (...volumes: Volume[]) => ({
  mounts: Object.fromEntries(volumes.map((volume, index) => [`v${index}`, { volume, path: `/mnt/${index}` }])),
});

usually("incus").describeFlavors("placement on a cluster", (flavor) => {
  let cluster: Cluster;
  const deployer = (name: string) => new Deployer({ env: cluster.m1.sandbox.env }, name);
  const instance = (name: string) => cluster.m1.api("GET", `/1.0/instances/${name}`);
  const volumeLocations = async () => {
    const volumes = await cluster.m1.api("GET", "/1.0/storage-pools/default/volumes/custom?recursion=1");
    // Incus 6.0 lists snapshots here too.
    return volumes.flatMap(({ name, location }: any) => (name.includes("/") ? [] : `${name} ${location}`)).sort();
  };

  beforeAll(async () => {
    cluster = await startCluster(flavor);
    return () => cluster.stop();
  });

  it("leaves a container anywhere in its group, and moves it to a pinned member with consent", async () => {
    const shop = deployer("shop");
    const on = (target: string) => (stack: Stack) => {
      new ClusterGroup(stack, "back", { members: ["m2", "m3"] });
      container(stack, "db", { target });
    };
    await shop.deploy(on("@back"));
    const { location, config } = await instance("db");
    expect(["m2", "m3"]).toContain(location);
    await cluster.m1.sh("db", "echo precious >/data");

    const other = location === "m2" ? "m3" : "m2";
    await cluster.m1.cli("stop", "db");
    await cluster.m1.cli("move", "db", `--target=${other}`);
    await cluster.m1.cli("start", "db");
    expect((await shop.plan(on("@back"))).changes).toEqual([]);

    await expect(shop.attempt(on("m1"))).rejects.toThrow("shop/db: This needs consent: restart.");
    expect(await instance("db")).toMatchObject({ location: other, status: "Running" });
    const { plan } = await shop.deploy(on("m1"), { restart: ["shop/db"] });
    expect([summaryOf(plan), editsOf(plan)]).toEqual([["move shop/db restart"], [`shop/db target: ${other} -> m1`]]);
    const identity = {
      "volatile.uuid": config["volatile.uuid"],
      "volatile.eth0.hwaddr": config["volatile.eth0.hwaddr"],
    };
    expect(await instance("db")).toMatchObject({ location: "m1", status: "Running", config: identity });
    expect(await cluster.m1.sh("db", "cat /data")).toBe("precious");

    await shop.deploy(on("@back"), { restart: ["shop/db"] });
    expect(await instance("db")).toMatchObject({ location: "m2", status: "Running" });
    await shop.destroy();
  });

  it("picks for an instance with a volume only a member that the server's scheduler would", async () => {
    const schedule = (how: string) =>
      Promise.all(["m1", "m2"].map((member) => cluster.m1.cli("cluster", "set", member, `scheduler.instance=${how}`)));
    await schedule("manual");
    onTestFinished(async () => void (await schedule("all")));
    const site = deployer("scheduled");
    await site.deploy((stack) => container(stack, "db", { running: false, ...mounting(volume(stack, "data")) }));
    expect(await instance("db")).toMatchObject({ location: "m3" });
    await site.destroy();
  });

  it("moves and renames a stopped container without consent, unless its target is ignored", async () => {
    const idle = deployer("idle");
    const version = (props: ContainerProps) => (stack: Stack) => container(stack, "c", { running: false, ...props });
    await idle.deploy(version({ target: "m2" }));
    await idle.deploy(version({ target: "m3", name: "renamed" }));
    await idle.deploy(version({ target: "m1", name: "renamed", ignoreChanges: ["target"] }));
    expect(await instance("renamed")).toMatchObject({ location: "m3", status: "Stopped" });
    await idle.destroy();
  });

  it("rebuilds a container on the member that it is pinned to now", async () => {
    const fresh = deployer("fresh");
    const on = (target: string) => (stack: Stack) => container(stack, "fresh", { target });
    await fresh.deploy(on("m2"));
    await fresh.deploy(on("m3"), { replace: ["fresh/fresh"], allowDataLoss: ["fresh/fresh"] });
    expect(await instance("fresh")).toMatchObject({ location: "m3", status: "Running" });
    await fresh.destroy();
  });

  it("keeps volumes on a local pool and the containers that mount them on one member", async () => {
    const data = deployer("data");
    const define = (stack: Stack) => {
      const [shared, own, viaProfile] = [volume(stack, "shared"), volume(stack, "own"), volume(stack, "via-profile")];
      container(stack, "free", { running: false, ...mounting(own, shared) });
      container(stack, "pinned", { running: false, target: "m3", ...mounting(shared) });
      container(stack, "follower", { running: false, ...mounting(volume(stack, "anchor", "m2")) });
      const profile = new Profile(stack, "mounting", mounting(viaProfile));
      container(stack, "profiled", { target: "m2", profiles: ["default", profile] });
    };
    await data.deploy(define);
    expect(await volumeLocations()).toEqual(["anchor m2", "own m3", "shared m3", "via-profile m2"]);
    expect([(await instance("free")).location, (await instance("follower")).location]).toEqual(["m3", "m2"]);

    await data.deploy(define, { replace: ["data/free"], allowDataLoss: ["data/free"] });
    expect(await instance("free")).toMatchObject({ location: "m3" });
    await data.destroy();
    expect(await volumeLocations()).toEqual([]);
  });

  it("puts a new volume where its container already is, and says why they cannot part", async () => {
    const app = deployer("app");
    const version = (target?: string, volumeTarget?: string) => (stack: Stack) =>
      container(stack, "app", { target, ...mounting(volume(stack, "state", volumeTarget)) });
    await app.deploy((stack) => container(stack, "app", { target: "m3" }));
    await expect(app.plan(version(undefined, "m1"))).rejects.toThrow('to run on "m3", but volume "state" is on "m1"');
    await app.deploy(version());
    expect(await volumeLocations()).toEqual(["state m3"]);

    await expect(app.plan(version("m2"))).rejects.toThrow('to run on "m2", but volume "state" is on "m3"');
    await expect(app.plan(version("m3", "m2"))).rejects.toThrow('to run on "m3", but volume "state" is on "m2"');
    await app.destroy();
  });

  it("moves a volume to another member with the container that mounts it, wherever the run is cut off", async (test) => {
    const [app, proxy] = await watched(cluster.m1, "moving", test);
    const on = (target: string) => (stack: Stack) => {
      const profile = new Profile(stack, "mounting", mounting(volume(stack, "state", target)));
      container(stack, "app", { target, profiles: ["default", profile] });
    };
    await app.deploy(on("m2"));
    await cluster.m1.sh("app", "echo precious >/mnt/0/file");
    await cluster.m1.api("POST", "/1.0/storage-pools/default/volumes/custom/state/snapshots?target=m2", {
      name: "old",
    });
    if (flavor === "lxd") await expect(app.plan(on("m3"))).rejects.toThrow("cluster_internal_custom_volume_copy");
    // The run is cut off after the copy, after the delete of the original, and not at all.
    const cuts = [/^POST \S+volumes\/custom\?/, /^DELETE \S+volumes\/custom\/state/, undefined];
    for (const [round, cut] of flavor === "lxd" ? [] : cuts.entries()) {
      const target = round % 2 ? "m2" : "m3";
      proxy.hook = ({ method, url }) => (cut?.test(`${method} ${url}`) ? { cut: "after", stayDead: true } : undefined);
      expect((await app.attempt(on(target), { restart: ["**"] })).ok).toBe(!cut);
      proxy.reset();
      await app.deploy(on(target), { restart: ["**"] });
      const snapshots = await cluster.m1.api(
        "GET",
        `/1.0/storage-pools/default/volumes/custom/state/snapshots?target=${target}`,
      );
      expect([await volumeLocations(), snapshots.length]).toEqual([[`state ${target}`], 1]);
      expect([(await instance("app")).location, await cluster.m1.sh("app", "cat /mnt/0/file")]).toEqual([
        target,
        "precious",
      ]);
    }
    await app.destroy();
  });

  it("tells volumes of one name on two members apart", async () => {
    const twins = deployer("twins");
    const on =
      (...members: string[]) =>
      (stack: Stack) => {
        for (const target of members) {
          const cache = new Volume(stack, `cache-${target}`, {
            name: "cache",
            pool: "default",
            target,
            removalPolicy: "delete",
          });
          container(stack, `c-${target}`, { target, running: false, ...mounting(cache) });
        }
      };
    await twins.deploy(on("m2", "m3"));
    expect(await volumeLocations()).toEqual(["cache m2", "cache m3"]);
    await twins.deploy(on("m3"), { allowDataLoss: ["twins/*-m2"] });
    expect(await volumeLocations()).toEqual(["cache m3"]);
    await twins.destroy();
  });

  it("copies a volume on the member that has the original", async () => {
    const copies = deployer("copies");
    await copies.deploy(
      (stack) => new Volume(stack, "copy", { pool: "default", copyOf: volume(stack, "first", "m3") }),
    );
    expect(await volumeLocations()).toEqual(["copy m3", "first m3"]);
    await copies.destroy();
  });

  if (flavor === "incus") {
    it("never copies between members from the default project's volume of the same name", async () => {
      await cluster.m1.api("POST", "/1.0/projects", { name: "other", config: { "features.storage.volumes": "true" } });
      const decoy = deployer("decoy");
      await decoy.deploy((stack) => volume(stack, "first", "m3"));
      const copies = new Deployer({ env: cluster.m1.sandbox.env }, "apart", { project: "other" });
      const { outcomes } = await copies.attempt((stack) => {
        const copyOf = volume(stack, "first", "m3");
        new Volume(stack, "copy", { pool: "default", target: "m2", copyOf, removalPolicy: "delete" });
      });
      const refused = { status: "failed", reason: expect.stringContaining("only within the default project") };
      expect(outcomes.at(-1)).toMatchObject(IS_INCUS_7 ? { status: "done" } : refused);
      await copies.destroy();
      await decoy.destroy();
    });
  }

  it("leaves an evacuated container where it is", async () => {
    const define = (stack: Stack) => container(stack, "guest", { target: "m3", running: false });
    await deployer("evacuated").deploy(define);
    await cluster.m1.cli("cluster", "evacuate", "m3", "--force");
    expect((await instance("guest")).location).not.toBe("m3");
    expect((await deployer("evacuated").plan(define)).changes).toEqual([]);
    await deployer("evacuated").destroy();
    await cluster.m1.cli("cluster", "restore", "m3", "--force");
  });

  it("places a tenant's volume with its container", async () => {
    const config = { restricted: "true", "restricted.cluster.target": "allow" };
    await cluster.m1.api("POST", "/1.0/projects", { name: "team", config });
    const [{ url, fingerprint }, certificate] = await Promise.all([cluster.https(), makeCertificate(cluster.m1)]);
    await trust(cluster.m1, certificate, ["team"]);
    const { cert: clientCertificate, key: clientKey } = certificate;
    const remotes = { prod: { address: url, serverFingerprint: fingerprint, clientCertificate, clientKey } };
    const team = new Deployer({ env: cluster.m1.sandbox.env, remotes }, "team", { remote: "prod", project: "team" });
    await team.deploy((stack) => {
      const props = { running: false, target: "m2", rootDisk: { pool: "default" } };
      new Container(stack, "db", { ...props, ...mounting(volume(stack, "data")) });
    });
    const data = await cluster.m1.api("GET", "/1.0/storage-pools/default/volumes/custom/data?project=team");
    expect(data.location).toBe("m2");
  });

  it("keeps a bridge's forward on its member, and makes it again on another", async () => {
    const site = deployer("site");
    const on = (target: string, targetAddress: string) => (stack: Stack) =>
      new NetworkForward(stack, "public", { network: "lxdbr0", listenAddress: "203.0.113.1", target, targetAddress });
    const forwards = () => cluster.m1.api("GET", "/1.0/networks/lxdbr0/forwards?recursion=1");

    await expect(site.plan(on("m9", "10.99.0.2"))).rejects.toThrow('no member "m9"');
    await site.deploy(on("m2", "10.99.0.2"));
    await site.deploy(on("m2", "10.99.0.3"));
    expect(await forwards()).toMatchObject([{ location: "m2", config: { target_address: "10.99.0.3" } }]);
    expect(summaryOf((await site.deploy(on("m3", "10.99.0.3"))).plan)).toEqual(["replace site/public none"]);
    expect(await forwards()).toMatchObject([{ location: "m3" }]);
    await site.destroy();
    expect(await forwards()).toEqual([]);
  });

  it("refuses a target that the cluster does not have", async () => {
    const on = (target: string) => deployer("lost").plan((stack) => container(stack, "c", { target }));
    await expect(on("m4")).rejects.toThrow('The cluster has no member "m4". Its members are: m1, m2, m3.');
    await expect(on("@gpu")).rejects.toThrow('The cluster has no group "gpu".');
  });
});

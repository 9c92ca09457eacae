import { Container, Network, Profile, type Stack, StoragePool, Volume } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { Deployer, summaryOf } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { fieldsOf } from "./support/witness.js";

usually("incus").describeServers("inherited and undeclared values", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  const volumeConfig = async (pool: string, name = "data") =>
    (await server.api("GET", `/1.0/storage-pools/${pool}/volumes/custom/${name}`)).config;
  const EXPIRY = "snapshots.expiry";

  it.for(["declared", "foreign"])("masks what a %s pool hands down, and nothing else", async (pool) => {
    if (pool === "foreign") await server.cli("storage", "create", pool, "dir", `volume.${EXPIRY}=1d`);
    let expiry = "1d";
    const define = (stack: Stack) => {
      if (pool === "declared")
        new StoragePool(stack, pool, { driver: "dir", config: { [`volume.${EXPIRY}`]: expiry } });
      new Volume(stack, "data", { pool, size: "10MiB" });
      new Container(stack, pool === "declared" ? "one" : "two", {
        image: "busybox",
        mounts: { data: { volume: "data", pool, path: "/data" } },
      });
    };
    const shop = deployer(pool);
    const guest = pool === "declared" ? "one" : "two";
    await shop.deploy(define);
    await server.sh(guest, "echo kept > /data/file");
    const { masked } = await shop.plan(define, { showMasked: true });
    expect(masked).toContainEqual(
      expect.objectContaining({ field: ["config", EXPIRY], value: "1d", source: `inherited from pool "${pool}"` }),
    );

    await server.cli("storage", "volume", "set", pool, "data", "snapshots.pattern=x%d");
    expect(fieldsOf((await shop.deploy(define)).plan)).toEqual(["snapshots.pattern: x%d -> null (drift)"]);
    expect(await volumeConfig(pool)).toMatchObject({ [EXPIRY]: "1d", size: "10MiB" });
    expect(await server.sh(guest, "cat /data/file")).toBe("kept");

    expiry = "2d";
    if (pool === "foreign") await server.cli("storage", "set", pool, `volume.${EXPIRY}=2d`);
    expect((await shop.deploy(define)).plan.changes.filter(({ kind }) => kind === "volume")).toEqual([]);

    await server.cli("storage", "volume", "set", pool, "data", `${EXPIRY}=3d`);
    expect(fieldsOf((await shop.deploy(define)).plan)).toEqual([`${EXPIRY}: 3d -> 1d (drift)`]);
    await shop.destroy();
  });

  it("returns a dropped key to the pool's default, which may change again later", async () => {
    await server.cli("storage", "create", "defaults", "dir", `volume.${EXPIRY}=1d`);
    const volume = (config: object) => (stack: Stack) => new Volume(stack, "data", { pool: "defaults", config });
    const shop = deployer("dropped");
    await shop.deploy(volume({ [EXPIRY]: "5d", "user.note": "a" }));
    const { plan } = await shop.deploy(volume({}));
    expect(fieldsOf(plan)).toEqual([`${EXPIRY}: 5d -> 1d (code)`, "user.note: a -> null (code)"]);
    await server.cli("storage", "set", "defaults", `volume.${EXPIRY}=2d`);
    expect((await shop.plan(volume({}))).changes).toEqual([]);
  });

  it("keeps the subnet and the NAT that the server chose", async () => {
    const bridge = (props: object) => (stack: Stack) => new Network(stack, "autobr", { ipv6: "none", ...props });
    const config = async () => {
      const { "user.lxdcdk": _, ...rest } = (await server.api("GET", "/1.0/networks/autobr")).config;
      return rest;
    };
    const shop = deployer("auto");
    // With no route out, the server finds its first guess free.
    await shop.deploy(bridge({ ipv4: "auto" }));
    const chosen = await config();
    expect(chosen).toMatchObject({ "ipv4.address": expect.stringMatching(/^10\./), "ipv4.nat": "true" });

    expect(fieldsOf((await shop.deploy(bridge({ ipv4: "auto", description: "new" }))).plan)).toEqual([
      "description: null -> new (code)",
    ]);
    await shop.deploy(bridge({ config: { "ipv4.address": chosen["ipv4.address"] } }));
    await shop.deploy(bridge({}));
    expect(await config()).toEqual(chosen);
  });

  it("leaves ignored keys and kept drift alone, but owns a declared device whole", async () => {
    const define = (stack: Stack) =>
      new Profile(stack, "loose", {
        limits: { cpu: 1 },
        devices: { zero: { type: "unix-char", path: "/dev/zero" } },
        ignoreChanges: ["limits.*"],
        drift: "keep",
      });
    const shop = deployer("loose");
    await shop.deploy(define);
    await server.cli("profile", "set", "loose", "limits.cpu=2", "user.theirs=1");
    await server.cli("profile", "device", "add", "loose", "null", "unix-char", "path=/dev/null");
    await server.cli("profile", "device", "set", "loose", "zero", "mode=0600");
    expect(fieldsOf((await shop.deploy(define)).plan)).toEqual(["devices.zero.mode: 0600 -> null (drift)"]);
    const { config, devices } = await server.api("GET", "/1.0/profiles/loose");
    expect([config["limits.cpu"], config["user.theirs"], Object.keys(devices)]).toEqual(["2", "1", ["null", "zero"]]);
  });

  it("never shrinks a disk or lifts a protection to revert drift", async () => {
    const define = (stack: Stack) => {
      new Volume(stack, "grown", { pool: "default", size: "10MiB" });
      new Container(stack, "guarded");
    };
    const shop = deployer("spared");
    await shop.deploy(define);
    await server.cli("storage", "volume", "set", "default", "grown", "size=20MiB");
    await server.cli("config", "set", "guarded", "security.protection.delete=true");
    await server.cli("config", "device", "override", "guarded", "root", "size=5GiB");
    const plan = await shop.plan(define);
    expect(plan.changes).toEqual([]);
    expect(plan.notices.map(({ field }) => field).sort()).toEqual([
      "devices.root.size",
      "security.protection.delete",
      "size",
    ]);
  });

  it("compares cloud-config as YAML, and a profile's values never as an instance's", async () => {
    const define = (userData: string, cpu: number) => (stack: Stack) => {
      const profile = new Profile(stack, "sized", { limits: { cpu } });
      new Container(stack, "cloudy", { profiles: ["default", profile], config: { "cloud-init.user-data": userData } });
    };
    const shop = deployer("yaml");
    await shop.deploy(define("#cloud-config\npackages: [git]\n", 1));
    const { plan } = await shop.deploy(define("#cloud-config\n# a comment\npackages:\n  - git\n", 2));
    expect(fieldsOf(plan)).toEqual(["limits.cpu: 1 -> 2 (code)"]);
    const edited = await shop.plan(define("#cloud-config\npackages: [vim]\n", 2));
    expect(summaryOf(edited)).toEqual(["update yaml/cloudy none"]);
  });
});

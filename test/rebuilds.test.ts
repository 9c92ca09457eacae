import { join } from "node:path";
import {
  type ContainerProps,
  Network,
  NetworkAcl,
  Profile,
  type Stack,
  StoragePool,
  Volume,
  type VolumeProps,
} from "@lxdcdk/core";
import { ConsentError } from "@lxdcdk/lxd";
import { beforeAll, expect, it } from "vitest";
import { startSimplestreams } from "./rigs/image-server.js";
import { ALL_CONSENT, Deployer, summaryOf } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { addImage, container, instanceNames, instanceOn, watched } from "./support/shortcuts.js";
import { exists, fieldsOf, identityOf } from "./support/witness.js";

usually("lxd").describeServers("renames and rebuilds", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  let next: string;
  beforeAll(async () => {
    next = await addImage(server, "next");
  });

  it.concurrent("renames an attached profile, an unused ACL and a detached volume with its data", async () => {
    const define = (suffix: string, isMounted: boolean) => (stack: Stack) => {
      const profile = new Profile(stack, "profile", { name: `profile${suffix}`, limits: { processes: 200 } });
      new NetworkAcl(stack, "acl", { name: `acl${suffix}` });
      const volume = new Volume(stack, "volume", { name: `volume${suffix}`, pool: "default" });
      const mounts = isMounted ? { data: { volume, path: "/data" } } : {};
      container("user", { profiles: ["default", profile], mounts })(stack);
    };
    const app = deployer("names");
    await app.deploy(define("1", true));
    await server.sh("user", "echo kept >/data/file");
    const before = await identityOf(server, "user");
    await server.cli("launch", "busybox", "lodger");
    await server.cli("storage", "volume", "attach", "default", "volume1", "lodger", "data", "/data");
    await expect(app.plan(define("2", true))).rejects.toThrow(
      /names\/volume name: The server cannot rename a volume that is attached to the running .*"lodger"/,
    );
    await server.cli("delete", "--force", "lodger");

    await app.deploy(define("1", false));
    const { plan } = await app.deploy(define("2", false));
    const changes = plan.changes.filter(({ markerOnly }) => !markerOnly);
    expect(summaryOf({ ...plan, changes })).toEqual(
      ["acl", "profile", "volume"].map((id) => `rename names/${id} none`),
    );
    await app.deploy(define("2", true));
    expect([await server.sh("user", "cat /data/file"), await identityOf(server, "user")]).toEqual(["kept", before]);
    expect((await instanceOn(server, "user")).profiles).toEqual(["default", "profile2"]);
    expect(await exists(server, "/1.0/network-acls/acl2")).toBe(true);
  });

  it.concurrent("refuses in the plan the renames and moves that the server forbids", async () => {
    const define = (changed: string) => (stack: Stack) => {
      const nameOf = (id: string) => (id === changed ? `${id}2` : id);
      const acl = new NetworkAcl(stack, "rules", { name: nameOf("rules") });
      const pool = new StoragePool(stack, "tank", { name: nameOf("tank"), driver: "dir" });
      const config = { "ipv4.address": "10.63.1.1/24", "ipv6.address": "none", "security.acls": acl.name };
      const network = new Network(stack, "usedbr", { name: nameOf("usedbr"), config });
      const rootDisk = { pool: changed === "root" ? "default" : pool };
      container("pinned", { image: undefined, rootDisk, nics: { eth0: { network } } })(stack);
    };
    const app = deployer("stuck");
    await app.deploy(define(""));
    await expect(app.plan(define("rules"))).rejects.toThrow(/stuck\/rules name: .*cannot rename.*"usedbr"/);
    await expect(app.plan(define("usedbr"))).rejects.toThrow(/stuck\/usedbr name: .*cannot rename.*"pinned"/);
    await expect(app.plan(define("tank"))).rejects.toThrow("stuck/tank name: The server cannot change the name");
    expect(summaryOf(await app.plan(define("root")))).toEqual(["move stuck/pinned none"]);
    await app.deploy(define("root"), { replace: ["stuck/pinned"], allowDataLoss: ["stuck/pinned"] });
    expect((await instanceOn(server, "pinned")).devices.root.pool).toBe("default");
  });

  it.concurrent("rebuilds for a new image with consent, and keeps the MAC, the address and the volume", async (test) => {
    const define =
      (image: string, fixed: ContainerProps = {}) =>
      (stack: Stack) => {
        const mounts = { data: { volume: new Volume(stack, "rows", { pool: "default" }), path: "/data" } };
        const nics = {
          eth0: { network: new Network(stack, "dbbr", { ipv4: { address: "10.63.2.1/24" }, ipv6: "none" }) },
        };
        container("db", { image, mounts, nics, waitFor: { ipv4: true }, ...fixed })(stack);
      };
    const address = () => server.sh("db", "ip -4 -o address show eth0 | awk '{ print $4 }'");
    const [app, proxy] = await watched(server, "images", test);
    await app.deploy(define("busybox"));
    await server.sh("db", "echo kept >/data/file; touch /lost");
    const [{ mac }, leased] = [await identityOf(server, "db"), await address()];
    proxy.reset();
    await expect(app.attempt(define("next"), { restart: ["**"] })).rejects.toThrow(ConsentError);
    await expect(app.attempt(define("absent"), ALL_CONSENT)).rejects.toThrow('has no image "absent"');
    expect(proxy.writes).toEqual([]);

    const { plan } = await app.deploy(define("next"), { allowDataLoss: ["images/db"] });
    expect(summaryOf(plan)).toEqual(["replace images/db data-loss"]);
    expect((await instanceOn(server, "db")).config["volatile.base_image"]).toBe(next);
    expect(await server.sh("db", "cat /data/file; test ! -e /lost")).toBe("kept");
    expect([(await identityOf(server, "db")).mac, await address()]).toEqual([mac, leased]);

    const fixed = {
      nics: { eth0: { network: "dbbr", ipv4Address: "10.63.2.7" } },
      proxies: { sql: { listen: "tcp:127.0.0.1:5432", connect: "tcp:127.0.0.1:5432" } },
    };
    await app.deploy(define("next", fixed));
    await app.deploy(define("busybox", fixed), { allowDataLoss: ["images/db"] });
    expect([(await identityOf(server, "db")).mac, await address()]).toEqual([mac, "10.63.2.7/24"]);
  });

  it.concurrent("refuses to rebuild a container that is protected, whatever the consent", async () => {
    const app = deployer("guarded");
    const guarded = (props: ContainerProps) => container("guarded", { running: false, ...props });
    const rebuild = () => app.attempt(guarded({ image: "next" }), ALL_CONSENT);
    await app.deploy(guarded({}));
    for (const [props, complaint] of [
      [{ config: { "security.protection.delete": true } }, "security.protection.delete: The instance is protected"],
      [{ protect: true }, 'protect: The container "guarded" is protected'],
    ] as const) {
      await app.deploy(guarded(props));
      await expect(rebuild()).rejects.toThrow(complaint);
      await expect(app.attempt(guarded(props), { ...ALL_CONSENT, replace: ["**"] })).rejects.toThrow(complaint);
      await expect(app.attempt(() => {}, ALL_CONSENT)).rejects.toThrow(complaint);
      await expect(app.destroy()).rejects.toThrow(complaint);
    }
    await app.deploy(guarded({}));
    await app.destroy();
  });

  it.concurrent("does not wipe a container that got a snapshot or protection after the plan was made", async () => {
    const app = deployer("late");
    await app.deploy(container("late"));
    const before = await identityOf(server, "late");
    const rebuildAfter = (meanwhile: () => Promise<unknown>) =>
      app.withDeployment(container("late", { image: "next" }), {}, async (deployment) => {
        await meanwhile();
        return (await deployment.apply({ consent: ALL_CONSENT })).outcomes[0]?.reason;
      });
    const snapshots = "/1.0/instances/late/snapshots";
    expect(await rebuildAfter(() => server.api("POST", snapshots, { name: "new" }))).toContain("has got a snapshot");
    await server.api("DELETE", `${snapshots}/new`);
    const protect = () => server.cli("config", "set", "late", "security.protection.delete=true");
    expect(await rebuildAfter(protect)).toContain("is protected");
    expect(await identityOf(server, "late")).toEqual(before);
  });

  it.concurrent("only mentions an alias that has moved, and replaces a container without touching its dependent", async () => {
    const define = (stack: Stack) => {
      const first = container("first", { image: "moving", waitFor: { ipv4: true } })(stack);
      container("second", { environment: { PEER: first.ipv4Address } })(stack);
    };
    const app = deployer("alias");
    await addImage(server, "moving");
    await app.deploy(define);
    const [first, second] = [await identityOf(server, "first"), await identityOf(server, "second")];
    await server.api("PUT", "/1.0/images/aliases/moving", { target: next });
    expect(await app.plan(define)).toMatchObject({
      changes: [],
      notices: [{ path: "alias/first", message: expect.stringContaining("now names another image") }],
    });

    await expect(app.plan(define, { replace: ["first"] })).rejects.toThrow("--replace first matches no resource");
    const { plan } = await app.deploy(define, { replace: ["alias/first"], allowDataLoss: ["alias/first"] });
    expect(summaryOf(plan)).toEqual(["replace alias/first data-loss"]);
    expect((await identityOf(server, "first")).container).not.toBe(first.container);
    expect(await identityOf(server, "second")).toEqual(second);
    expect((await app.plan(define)).notices).toEqual([]);
  });

  it.concurrent("grows a block volume, refuses to shrink it, and moves a volume to another pool", async () => {
    const define =
      (block: Partial<VolumeProps>, home = "default") =>
      (stack: Stack) => {
        new StoragePool(stack, "annex", { driver: "dir", config: { "volume.snapshots.expiry": "2d" } });
        new Volume(stack, "block", { pool: "default", contentType: "block", ...block });
        new Volume(stack, "moved", { pool: home });
      };
    const pools = `${server.sandbox.dir}/server/storage-pools`;
    const app = deployer("sizes");
    await app.deploy(define({ size: "8MiB" }));
    await server.sandbox.run(["touch", `${pools}/default/custom/default_moved/file`]);
    const { plan } = await app.deploy(define({ size: "16MiB" }, "annex"));
    expect(fieldsOf(plan)).toContain("snapshots.expiry: null -> 2d (code)");
    const size = await server.sandbox.run(["stat", "-c", "%s", `${pools}/default/custom/default_block/root.img`]);
    expect(Number(size)).toBe(16 * 2 ** 20);
    expect(await server.sandbox.run(["ls", `${pools}/annex/custom/default_moved`])).toBe("file\n");
    await expect(app.plan(define({ size: "16MB" }, "annex"))).rejects.toThrow("cannot shrink from 16MiB");
  });

  it.concurrent("snapshots what it changes in place, and gives commands that go back", async () => {
    const define = (version: string, name: string) => (stack: Stack) => {
      const config = { "user.version": version };
      const volume = new Volume(stack, "ledger", { pool: "default", config });
      container("app", { name, config, mounts: { data: { volume, path: "/data" } } })(stack);
      new Volume(stack, "untouched", { pool: "default" });
      new Volume(stack, `new${version}`, { pool: "default" });
    };
    const app = deployer("safety");
    await app.deploy(define("1", "old"));
    await server.sh("old", "echo good | tee /file /data/file");
    const { snapshots } = await app.deploy(define("2", "new"), { snapshot: true, restart: ["**"] });
    expect(snapshots.map(({ path }) => path).sort()).toEqual(["safety/app", "safety/ledger"]);

    await server.sh("new", "echo bad | tee /file /data/file");
    await server.cli("stop", "new");
    for (const { restore } of snapshots) await server.sandbox.run(restore);
    expect((await instanceOn(server, "new")).config["user.version"]).toBe("1");
    await app.deploy(define("1", "new"));
    expect(await server.sh("new", "cat /file /data/file")).toBe("good\ngood");
  });

  it.concurrent("leaves a container running when its new image cannot be fetched", async (test) => {
    const { url: address, certificate: serverCertificate, stop } = await startSimplestreams(server);
    test.onTestFinished(stop);
    const remotes = { images: { address, serverCertificate, protocol: "simplestreams" } } as const;
    const app = new Deployer({ env: server.sandbox.env, remotes }, "fetch");
    await app.deploy(container("serving"));
    const before = await identityOf(server, "serving");
    const { outcomes } = await app.attempt(container("serving", { image: "images:absent" }), ALL_CONSENT);
    expect(outcomes).toMatchObject([{ status: "failed", reason: expect.stringMatching(/image/i) }]);
    expect(await identityOf(server, "serving")).toEqual(before);
    expect((await app.plan(container("serving"))).changes).toEqual([]);
  });

  it.concurrent.each([
    ["missing", { devices: { gone: { type: "disk", source: "/no/such/folder", path: "/gone" } } }, /missing source/i],
    ["unknown", { config: { "cloud-init.network-config": "nonsense" } }, /nonsense/],
  ])("neither stops nor wipes a container whose successor the server refuses (%s)", async (name, props, reason) => {
    const define = (more: ContainerProps) => (stack: Stack) => {
      const volume = new Volume(stack, `${name}-data`, { pool: "default" });
      container(name, { mounts: { data: { volume, path: "/data" } }, ...more })(stack);
    };
    const app = deployer(name);
    await app.deploy(define({}));
    const before = await identityOf(server, name);
    const { outcomes } = await app.attempt(define(props), { replace: [`${name}/${name}`], ...ALL_CONSENT });
    expect(outcomes).toMatchObject([{ status: "failed", reason: expect.stringMatching(reason) }]);
    expect(await identityOf(server, name)).toEqual(before);
    expect((await app.plan(define({}))).changes).toEqual([]);
  });

  it.concurrent("neither stops nor wipes a container whose new image does not fit in its pool", async () => {
    const folder = join(server.sandbox.dir, "small");
    await server.sandbox.run(["mount", "--mkdir", "-t", "tmpfs", "-o", "size=64m,mode=711", "tmpfs", folder]);
    await server.cli("storage", "create", "small", "dir", `source=${folder}`);
    const define = (image: string) => container("cramped", { image, rootDisk: { pool: "small" } });
    const app = deployer("cramped");
    await app.deploy(define("busybox"));
    const before = await identityOf(server, "cramped");
    await server.sh("cramped", "head -c 65536 /dev/zero >/spare; cat /dev/zero >/filler 2>/dev/null; rm /spare");
    expect((await app.attempt(define("next"), ALL_CONSENT)).outcomes).toMatchObject([{ status: "failed" }]);
    expect(await identityOf(server, "cramped")).toEqual(before);
    expect((await app.plan(define("busybox"))).changes).toEqual([]);
  });

  it.concurrent("keeps a volume whose successor the server refuses", async () => {
    const define = (config: VolumeProps["config"]) => (stack: Stack) =>
      new Volume(stack, "precious", { pool: "default", config });
    const app = deployer("precious");
    await app.deploy(define({}));
    const options = { replace: ["precious/precious"], ...ALL_CONSENT };
    const { outcomes } = await app.attempt(define({ "zfs.use_refquota": true }), options);
    expect(outcomes).toMatchObject([{ status: "failed", reason: expect.stringContaining("left as it is") }]);
    expect((await app.plan(define({}))).changes).toEqual([]);
  });

  it("leaves no successor behind under a spare name", async () => {
    await deployer("spare").deploy(container("spare", { running: false }));
    await deployer("spare").deploy(container("spare", { running: false, image: "next" }), ALL_CONSENT);
    expect((await instanceNames(server)).filter((name) => /spare|^lxdcdk/.test(name))).toEqual(["spare"]);
  });
});

import { type App, InstanceSnapshot, Network, Profile, Stack, StoragePool, Volume } from "@lxdcdk/core";
import { ConsentError } from "@lxdcdk/lxd";
import { Construct } from "constructs";
import { expect, it } from "vitest";
import { ALL_CONSENT, Deployer, expectSuccess, summaryOf } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { container, instanceOn, watched } from "./support/shortcuts.js";
import { exists, identityOf } from "./support/witness.js";

usually("lxd").describeServers("ownership", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  it("follows a container and its volume into a construct, and then into another stack", async () => {
    const database = (scope: Construct, from?: string) => {
      const identity = (id: string) => ({ movedFrom: from && `${from}/${id}` });
      const volume = new Volume(scope, "data", { pool: "default", ...identity("data") });
      container("db", { mounts: { data: { volume, path: "/data" } }, ...identity("db") })(scope as Stack);
    };
    const app = deployer("shop");
    await app.deploy((stack) => database(stack));
    await server.sh("db", "echo kept >/data/file");
    const before = await identityOf(server, "db");

    const { notices } = await app.plan((stack) => database(new Construct(stack, "pg")));
    expect(notices.map(({ path, mend }) => `${path}: ${mend}`).sort()).toEqual([
      'shop/pg/data: If you moved or renamed the construct, add movedFrom: "shop/data".',
      'shop/pg/db: If you moved or renamed the construct, add movedFrom: "shop/db".',
    ]);
    const wrapped = await app.deploy((stack) => database(new Construct(stack, "pg"), "shop"), {
      restart: ["shop/pg/*"],
    });
    expect(summaryOf(wrapped.plan)).toEqual(["rename shop/pg/data restart", "rename shop/pg/db restart"]);
    const renamed = await identityOf(server, "pg-db");
    expect(renamed.container).toBe(before.container);

    const moved = (_: Stack, root: App) => database(new Construct(new Stack(root, "storage"), "pg"));
    expect((await app.plan(moved, { stacks: ["shop"] })).changes).toEqual([]);
    const { plan } = await app.deploy(moved);
    expect(plan.changes.map(({ path, markerOnly, needs }) => [path, markerOnly, needs])).toEqual([
      ["storage/pg/data", true, []],
      ["storage/pg/db", true, []],
    ]);
    expect((await app.destroy()).changes).toEqual([]);
    expect([await identityOf(server, "pg-db"), await server.sh("pg-db", "cat /data/file")]).toEqual([renamed, "kept"]);
  });

  it("stops a container for its volume only with consent, and starts it again after a cut", async () => {
    const define = (name: string) => (stack: Stack) => {
      const volume = new Volume(stack, "files", { name, pool: "default" });
      container("reader", { mounts: { data: { volume, path: "/data" } } })(stack);
    };
    const [app, proxy] = await watched(server, "wrap");
    await app.deploy(define("files"));
    await server.sh("reader", "echo kept >/data/file");
    await expect(app.attempt(define("archive"))).rejects.toThrow(ConsentError);
    proxy.hook = ({ method, url }) =>
      method === "POST" && url.includes("/volumes/") ? { cut: "before", stayDead: true } : undefined;
    const { plan } = await app.attempt(define("archive"), { restart: ["wrap/files"] });
    expect(plan.changes[0]).toMatchObject({
      action: "rename",
      reaches: [{ name: "reader", fields: ["devices.data"] }],
    });
    expect((await instanceOn(server, "reader")).status).toBe("Stopped");
    proxy.reset();
    await app.deploy(define("files"));
    expect(await server.sh("reader", "cat /data/file")).toBe("kept");
  });

  it("adopts only with consent and without a rebuild, and releases with nothing but the marker gone", async () => {
    await server.cli("launch", "busybox", "legacy", "--config", "limits.processes=200");
    const before = await identityOf(server, "legacy");
    const original = await instanceOn(server, "legacy");
    const [app, proxy] = await watched(server, "adopter");
    const define = container("legacy", { image: "another" });
    await expect(app.attempt(define, { ...ALL_CONSENT, adopt: [] })).rejects.toThrow(ConsentError);
    await expect(app.attempt(define, { ...ALL_CONSENT, replace: ["**"] })).rejects.toThrow("adoption never does that");
    expect(proxy.writes).toEqual([]);

    const { plan } = await app.deploy(define, { adopt: ["adopter/legacy"] });
    expect(plan.changes).toMatchObject([{ action: "adopt", markerOnly: true }]);
    const rival = await deployer("rival").plan(container("legacy"));
    expect(rival.changes).toMatchObject([{ needs: ["adopt"], notes: [expect.stringContaining("adopter/legacy")] }]);

    await app.withEngine(async (engine) => expectSuccess(await (await engine.planRelease([app])).apply()));
    expect([await instanceOn(server, "legacy"), await identityOf(server, "legacy")]).toEqual([original, before]);
    expect((await app.destroy()).changes).toEqual([]);
  });

  it("retains a volume with its pool, picks both up again, and deletes them only when asked", async () => {
    const define = (stack: Stack) =>
      new Volume(stack, "hoard", { pool: new StoragePool(stack, "vault", { driver: "dir" }) });
    const url = "/1.0/storage-pools/vault/volumes/custom/hoard";
    const app = deployer("keeper");
    await app.deploy(define);
    expect(summaryOf((await app.deploy(() => {})).plan)).toEqual([
      "retain keeper/hoard none",
      "retain keeper/vault none",
    ]);
    const listed = (await app.withEngine((engine) => engine.list())).find(({ name }) => name === "keeper");
    expect(listed?.resources.map(({ retained }) => retained)).toEqual([true, true]);

    const { plan } = await app.deploy(define);
    expect(plan.changes.map(({ markerOnly, needs }) => [markerOnly, needs])).toEqual([
      [true, []],
      [true, []],
    ]);
    await app.destroy({ includeRetained: false });
    expect(await exists(server, url)).toBe(true);
    await app.destroy({ includeRetained: true });
    expect(await exists(server, "/1.0/storage-pools/vault")).toBe(false);
  });

  it("deploys only what is named and what that depends on, and prunes only what is named", async () => {
    const define = (stack: Stack) => {
      const network = new Network(stack, "onlybr", { ipv4: "none", ipv6: "none" });
      const profile = new Profile(stack, "needed", { nics: { eth0: { network } } });
      container("chosen", { image: undefined, profiles: ["default", profile] })(new Construct(stack, "group") as Stack);
      new Profile(stack, "other");
      new Profile(stack, "spare");
    };
    const app = deployer("part");
    const { plan } = await app.deploy(define, { only: ["part/group"] });
    expect(plan.changes.map(({ name }) => name)).toEqual(["onlybr", "needed", "group-chosen"]);
    await expect(app.plan(define, { only: ["part/typo"] })).rejects.toThrow("--only part/typo matches no resource");
    await app.deploy(define);
    const pruned = await app.attempt(() => {}, { only: ["part/spare"] });
    expect([pruned.ok, summaryOf(pruned.plan)]).toEqual([true, ["delete part/spare none"]]);
  });

  it("keeps a key that something else writes all the while that it changes a limit", async () => {
    const define = (cpu: number) =>
      container("busy", { image: undefined, limits: { cpu }, ignoreChanges: ["user.tick"] });
    const [app, proxy] = await watched(server, "racing");
    await app.deploy(define(1));
    // Each of the first few attempts is overtaken between its read and its write.
    let tick = 0;
    proxy.hook = async ({ isWrite }) => {
      if (isWrite && tick < 4)
        await server.api("PATCH", "/1.0/instances/busy", { config: { "user.tick": `${++tick}` } });
      return undefined;
    };
    await app.deploy(define(2));
    expect((await instanceOn(server, "busy")).config).toMatchObject({ "limits.cpu": "2", "user.tick": "4" });
  });

  it("takes over or destroys a stack of another app's only when told to", async () => {
    const named = (name?: string) => new Deployer({ env: server.sandbox.env }, "common", {}, name);
    const profile = (name: string) => (stack: Stack) => new Profile(stack, name);
    await named().deploy(profile("blog"));
    await expect(named("wiki").attempt(profile("wiki"))).rejects.toThrow("common/blog: This needs consent: adopt");
    expect((await named("blog").deploy(profile("blog"))).plan.changes).toMatchObject([{ markerOnly: true, needs: [] }]);

    for (const other of [named("wiki"), named()]) {
      await expect(other.attempt(profile("wiki"))).rejects.toThrow("common/blog: This needs consent: adopt");
      await expect(other.attempt(profile("blog"))).rejects.toThrow("common/blog: This needs consent: adopt");
      const { manifest } = other.synthesize(profile("wiki"));
      await expect(
        other.withEngine((engine) => engine.planDestroy([{ name: "common" }], { manifest })),
      ).rejects.toThrow('Stack "common" was deployed by the app "blog"');
    }
    await named("wiki").deploy(profile("blog"), { adopt: ["common/**"] });
  });

  it("heeds protect in the code where the server has lost it, and says when a plan lifts it", async () => {
    const define = (protect: boolean) => (stack: Stack) => {
      const instance = container("vault", { running: false, protect })(stack);
      new InstanceSnapshot(stack, "kept", { instance, protect });
    };
    const app = deployer("vault");
    const { manifest } = app.synthesize(define(true));
    const destroy = () => app.withEngine((engine) => engine.planDestroy([{ name: "vault" }], { manifest }));
    await app.deploy(define(false));
    await app.deploy(define(true));
    await server.api("PUT", "/1.0/instances/vault", { restore: "kept" });
    await server.cli("profile", "delete", "lxdcdk-ledger");
    await expect(destroy()).rejects.toThrow(/vault\/vault protect: It is protected in the code/);
    await expect(destroy()).rejects.toThrow(/vault\/kept protect: It is protected in the code/);

    await app.deploy(define(true), ALL_CONSENT);
    const { plan } = await app.deploy(define(false));
    expect(plan.changes.map(({ liftsProtection }) => liftsProtection)).toEqual([true, true]);
  });

  it("names the cause when a marker is cut short, or a stack gets another project", async () => {
    const define = (stack: Stack) => new Volume(stack, "ledger", { pool: "default" });
    await deployer("books").deploy(define);
    await server.cli("project", "create", "annex");
    const moved = await new Deployer({ env: server.sandbox.env }, "books", { project: "annex" }).plan(define);
    expect(moved.notices).toMatchObject([
      {
        path: "books/ledger",
        message: expect.stringMatching(/gets nothing from the volume "ledger".*project "default"/),
      },
    ]);

    const path = "/1.0/storage-pools/default/volumes/custom/ledger";
    const marker = (await server.api("GET", path)).config["user.lxdcdk"];
    await server.api("PATCH", path, { config: { "user.lxdcdk": marker.slice(0, 40) } });
    for (const version of [define, () => {}]) {
      const { notices } = await deployer("books").plan(version);
      expect(notices).toMatchObject([{ message: expect.stringContaining('"ledger" has a damaged ownership marker') }]);
    }
    await deployer("books").deploy(define, { adopt: ["books/ledger"] });
  });
});

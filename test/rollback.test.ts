import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Container, GuestCommand, GuestFile, HealthCheck, Project, type Stack, Volume } from "@lxdcdk/core";
import { ConsentError } from "@lxdcdk/lxd";
import { beforeAll, expect, it } from "vitest";
import { ALL_CONSENT, Deployer, summaryOf } from "./support/deployer.js";
import { failuresOf } from "./support/guest.js";
import { hooksRun, replicas } from "./support/replicas.js";
import { usually } from "./support/servers.js";
import { CORRUPT, dataOf, namesWith, runsIn, shop } from "./support/shop.js";
import { addImage, container, instanceOn, watched } from "./support/shortcuts.js";

usually("incus").describeServers("rollbacks", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  const identityOf = async (name: string) => {
    const { config } = await instanceOn(server, name);
    return [config["volatile.base_image"], config["volatile.eth0.hwaddr"], config["volatile.cloud-init.instance-id"]];
  };
  beforeAll(() => addImage(server, "next"));

  it.concurrent("go back one deploy at a time, and run a command only for its triggers", async () => {
    const app = deployer("steps");
    const versions = [shop(), shop({ conf: "two", migration: "echo 2" }), shop({ conf: "two", migration: "false" })];
    await expect(app.planRollback()).rejects.toThrow('Stack "steps" has no history');
    await app.deploy(versions[0]!);
    await expect(app.planRollback()).rejects.toThrow("no successful deploy before entry 1");
    await app.deploy(versions[1]!);
    expect(Object.keys(failuresOf(await app.attempt(versions[2]!)))).toEqual(["steps/db/migrate"]);
    await server.sh("steps", "echo >/runs");

    await expect(app.planRollback({ to: 3 })).rejects.toThrow("Entry 3 did not succeed");
    await expect(app.planRollback({ to: 9 })).rejects.toThrow("has no entry 9");
    await expect(app.planRollback({ data: true })).rejects.toThrow("No snapshots were taken");
    expect((await app.rollback(versions[1]!)).rollbackTo).toMatchObject([{ number: 2 }]);
    expect(await runsIn(server, "steps")).toEqual([""]);
    await app.rollback(versions[0]!);
    expect([await server.sh("steps", "cat /etc/shop.conf"), await runsIn(server, "steps")]).toEqual([
      "one",
      ["", "reload"],
    ]);
    await app.rollback(versions[1]!, { to: 2 });
    expect((await app.history()).map(({ command, to, outcome }) => [command, to, outcome].join())).toEqual([
      ...["rollback,2,succeeded", "rollback,1,succeeded", "rollback,2,succeeded"],
      ...["deploy,,failed", "deploy,,succeeded", "deploy,,succeeded"],
    ]);
  });

  it.concurrent("put back the instance that a rebuild kept, and keep one for each path", async (test) => {
    const [app, proxy] = await watched(server, "kept", test);
    const version = (image: string) =>
      shop({ container: { image, proxies: { sql: { listen: "tcp:127.0.0.1:5433", connect: "tcp:127.0.0.1:1" } } } });
    const upgrade = { snapshot: true, allowDataLoss: ["kept/db"] };
    await app.deploy(version("busybox"));
    await server.sh("kept", "echo old >/mine");
    const [identity, runs] = [await identityOf("kept"), await runsIn(server, "kept")];
    await app.deploy(version("next"), upgrade);
    const [first = ""] = await namesWith(server, "kept-kept");
    expect(await instanceOn(server, first)).toMatchObject({ status: "Stopped", profiles: [], devices: { root: {} } });
    expect(Object.keys((await instanceOn(server, first)).expanded_devices)).toEqual(["root"]);
    expect((await identityOf("kept"))[1]).toBe(identity[1]);

    proxy.reset();
    await expect(app.attemptRollback()).rejects.toThrow(ConsentError);
    expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
    expect(summaryOf(await app.rollback(version("busybox"), upgrade))).toEqual(["restore kept/db data-loss"]);
    expect([await identityOf("kept"), await runsIn(server, "kept")]).toEqual([identity, runs]);
    expect(await server.sh("kept", "cat /mine")).toBe("old");

    const { plan } = await app.deploy(version("next"), upgrade);
    expect(summaryOf(plan)).toEqual(expect.arrayContaining(["delete kept/db data-loss", "replace kept/db data-loss"]));
    expect(await namesWith(server, "kept-kept")).toHaveLength(1);
    expect(await app.withEngine((engine) => engine.status({ stacks: ["kept"] }))).toMatchObject([
      { ok: true, instances: [{ name: "kept" }] },
    ]);
    await app.destroy();
    expect(await namesWith(server, "kept-kept")).toEqual([]);
  });

  it.concurrent("restore the snapshots of an instance that was rebuilt since, with the instances that share its volume stopped", async () => {
    const app = deployer("both");
    const version = (image: string, migration?: string) => (stack: Stack, all: any) => {
      shop({ migration, container: { image } })(stack, all);
      const volume = stack.node.findChild("data") as Volume;
      container("both-reader", { mounts: { data: { volume, path: "/data" } } })(stack);
    };
    await app.deploy(version("busybox"));
    const [data, runs] = [await dataOf(server, "both"), await runsIn(server, "both")];
    await app.deploy(version("busybox", CORRUPT), { snapshot: true, snapshotExpiry: "1d 2H" });
    const [{ expires_at }] = await server.api("GET", "/1.0/instances/both/snapshots?recursion=1");
    expect(Math.round((Date.parse(expires_at) - Date.now()) / 3_600_000)).toBe(26);
    await app.deploy(version("next", CORRUPT), ALL_CONSENT);

    const plan = await app.rollback(version("busybox"), { to: 1, data: true, allowDataLoss: ["both/db", "both/data"] });
    expect(plan.changes[0]?.reaches.map(({ name }) => name).sort()).toEqual(["both", "both-reader"]);
    expect([await dataOf(server, "both"), await dataOf(server, "both-reader"), await runsIn(server, "both")]).toEqual([
      data,
      data,
      runs,
    ]);
  });

  it.concurrent("say what they cannot bring back, and need the code only for a file's source", async () => {
    const app = deployer("lost");
    const version = (text: string, hasVolume: boolean) => (stack: Stack) => {
      const source = join(server.sandbox.dir, `source-${text}`);
      writeFileSync(source, text);
      const web = container("lost")(stack);
      new GuestFile(web, "page", { path: "/page", source });
      if (!hasVolume) return;
      new Volume(stack, "lost-cache", { pool: "default", removalPolicy: "delete" });
      new GuestCommand(web, "once", { command: ["sh", "-c", "echo once >>/runs"] });
    };
    await app.deploy(version("old", true));
    await app.deploy(version("new", false), ALL_CONSENT);
    await expect(app.planRollback()).rejects.toThrow(
      /lost\/lost\/page source: Its source must be written again.*--app/s,
    );
    const { assets } = app.synthesize(version("old", true));
    const { notices } = await app.rollback(version("old", true), { assets: (sha256) => assets.get(sha256)! });
    expect(notices).toMatchObject([{ path: "lost/lost-cache", message: expect.stringContaining("without its data") }]);
    expect(await server.sh("lost", "cat /page /runs")).toBe("oldonce");
  });

  it.concurrent("take the members of a rollout back in turn, and follow a construct that was moved", async () => {
    const app = deployer("turns");
    const release = (version: string) => (stack: Stack, all: any) => {
      replicas({ version, count: 2 })(stack, all);
      new Volume(stack, `store${version}`, {
        name: `turns-store${version}`,
        pool: "default",
        ...(version === "2" && { movedFrom: "turns/store1" }),
      });
    };
    await app.deploy(release("1"));
    await app.deploy(release("2"));
    await hooksRun(server, "turns");
    expect(summaryOf(await app.rollback(release("1")))).toContain("rename turns/store1 none");
    expect(await hooksRun(server, "turns")).toEqual(["-w1", "+w1", "-w2", "+w2"]);
  });

  it.concurrent("undo a deploy that fails, with its consent, and leave the data as it is", async () => {
    const app = deployer("auto");
    const version = (image: string, text: string) => (stack: Stack, all: any) => {
      shop({ container: { image } })(stack, all);
      new HealthCheck(stack.node.findChild("db") as Container, "up", {
        command: ["test", image, "=", "busybox"],
        timeout: 1,
      });
      const source = join(server.sandbox.dir, "auto-source");
      writeFileSync(source, text);
      new GuestFile(container("auto-web")(stack), "page", { path: "/page", source });
      if (image === "busybox") return;
      container("auto-extra", { running: false })(stack);
      new Volume(stack, "auto-new", { pool: "default", removalPolicy: "delete" });
    };
    await app.deploy(version("busybox", "old"));
    const identity = await identityOf("auto");
    const { ok, rollback } = await app.attempt(version("next", "new"), {
      rollbackOnFailure: true,
      allowDataLoss: ["auto/db"],
    });
    expect({ ok, rollback }).toMatchObject({
      ok: false,
      rollback: {
        ok: true,
        notices: [{ path: "auto/auto-new", message: expect.stringContaining("would need consent") }],
      },
    });
    expect([await identityOf("auto"), await server.sh("auto-web", "cat /page")]).toEqual([identity, "old"]);
    expect(summaryOf(await app.plan(version("busybox", "old")))).toEqual(["delete auto/auto-new data-loss"]);
    expect((await app.history()).map(({ outcome, to }) => [outcome, to])).toEqual([
      ["succeeded", 1],
      ["failed", null],
      ["succeeded", null],
    ]);
  });

  it.concurrent("undo a first deploy that fails, as often as it does", async () => {
    const app = deployer("first");
    const failing = (stack: Stack) => new GuestCommand(container("first")(stack), "fail", { command: ["false"] });
    for (const _ of [1, 2])
      expect((await app.attempt(failing, { rollbackOnFailure: true })).rollback).toMatchObject({
        ok: true,
        notices: [],
      });
    expect(await namesWith(server, "first")).toEqual([]);
  });

  it.concurrent("are not promised where a restricted project blocks snapshots, or a volume is someone else's", async () => {
    const app = deployer("strict");
    await server.cli("storage", "volume", "create", "default", "strict-foreign");
    const version = (note: string) => (stack: Stack) => {
      const config = { "user.note": note };
      const project = new Project(stack, "project", { name: "strict", restricted: true });
      new Volume(stack, "strict-data", { project, pool: "default", config });
      const mounts = { data: { volume: Volume.fromName("default", "strict-foreign"), path: "/data" } };
      new Container(stack, "strict", { config, mounts });
    };
    await app.deploy(version("1"));
    await expect(app.plan(version("2"), { snapshot: true })).rejects.toThrow(
      /"strict" is restricted, and blocks snapshots.*restricted.snapshots/s,
    );
    const { notices } = await app.plan(version("2"), { snapshot: true, only: ["strict/strict"] });
    expect(notices).toMatchObject([{ message: expect.stringContaining('"strict-foreign" is not this app') }]);
  });

  it.concurrent("put a kept instance back in a restricted project", async () => {
    const app = deployer("tenant");
    await server.cli(
      "project",
      "create",
      "tenant",
      "-c",
      "restricted=true",
      "-c",
      "restricted.snapshots=allow",
      "-c",
      "features.images=false",
    );
    const version = (image: string) =>
      shop({ container: { image, project: "tenant", rootDisk: { pool: "default" } }, volume: { project: "tenant" } });
    await app.deploy(version("busybox"));
    await server.sh("tenant", "echo old >/mine", "tenant");
    await app.deploy(version("next"), { ...ALL_CONSENT, snapshot: true });
    await app.rollback(version("busybox"), ALL_CONSENT);
    expect(await server.sh("tenant", "cat /mine", "tenant")).toBe("old");
  });

  it.concurrent("restore what only a later one of the undone deploys changed, and name a deploy without snapshots", async () => {
    const app = deployer("later");
    const version = (texts: string[]) => (stack: Stack) => {
      for (const [index, text] of texts.entries())
        new GuestCommand(container(`later-${index}`)(stack), "log", { command: ["sh", "-c", `echo ${text} >>/log`] });
    };
    await app.deploy(version(["a", "a", "a"]));
    await app.deploy(version(["b", "a", "a"]), { snapshot: true });
    await app.deploy(version(["c", "c", "a"]), { snapshot: true });
    await app.deploy(version(["c", "c", "d"]));
    const { notices } = await app.rollback(version(["a", "a", "a"]), { ...ALL_CONSENT, to: 1, data: true });
    expect(await Promise.all([0, 1, 2].map((index) => server.sh(`later-${index}`, "cat /log")))).toEqual([
      "a",
      "a",
      "a\nd",
    ]);
    expect(notices).toMatchObject([{ message: expect.stringContaining("Entry 4 took no snapshots") }]);
  });

  it.concurrent("that were cut off let no deploy start a half-restored or an empty instance", async (test) => {
    const [app, proxy] = await watched(server, "half", test);
    const cutAfter = async (pattern: RegExp, data: boolean) => {
      proxy.hook = ({ method, url, body }) =>
        pattern.test(`${method} ${url} ${JSON.stringify(body)}`) ? { cut: "after", stayDead: true } : undefined;
      expect((await app.attemptRollback({ ...ALL_CONSENT, data })).ok).toBe(false);
      proxy.reset();
    };
    const [good, migrated, rebuilt] = [shop(), shop({ migration: CORRUPT }), shop({ container: { image: "next" } })];
    await app.deploy(good);
    await app.deploy(migrated, { snapshot: true });
    await cutAfter(/^PUT .*half-data.*\{"restore"/, true);
    await expect(app.attempt(migrated)).rejects.toThrow(ConsentError);
    await app.rollback(good, ALL_CONSENT);

    await app.deploy(rebuilt, { ...ALL_CONSENT, snapshot: true });
    await cutAfter(/^POST \/1.0\/instances\/half\b.*"half-kept/, false);
    await test.expect.poll(() => namesWith(server, "half-kept")).toHaveLength(2);
    await expect(app.plan(rebuilt)).rejects.toThrow("Run `lxdcdk rollback half` again");
    await app.rollback(good, ALL_CONSENT);
  });
});

import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  type Container,
  InstanceSnapshot,
  Network,
  Profile,
  Project,
  type Stack,
  StoragePool,
  Volume,
} from "@lxdcdk/core";
import { expect, it } from "vitest";
import { IS_INCUS_7 } from "./support/daemons.js";
import { Deployer, expectSuccess, summaryOf } from "./support/deployer.js";
import { failuresOf } from "./support/guest.js";
import { describeServers } from "./support/servers.js";
import { dataOf, namesWith, newFolder, runsIn, shop } from "./support/shop.js";
import { instanceOn, watched } from "./support/shortcuts.js";

describeServers("backups", (server) => {
  const deployer = (name: string, project?: string) => new Deployer({ env: server.sandbox.env }, name, { project });
  const volumeOnly = (name: string) => (stack: Stack) => new Volume(stack, "data", { name, pool: "default" });

  it.concurrent("quiesce a service, are private, and restore only what is missing", async () => {
    const app = deployer("quiet");
    const version = (before: string) => (stack: Stack, all: any) => {
      const backup = { before: ["sh", "-c", before], after: ["sh", "-c", "echo after >>/data/hooks"] };
      shop({ container: { backup } })(stack, all);
      new InstanceSnapshot(stack, "clean", { instance: stack.node.findChild("db") as Container });
    };
    const define = version("echo before >>/data/hooks");
    await app.deploy(define);
    const [folder, data, runs] = [newFolder(server), await dataOf(server, "quiet"), await runsIn(server, "quiet")];

    const failed = await app.attemptBackup(version("exit 3"), folder);
    expect(failuresOf(failed)["quiet/db"]).toMatch(/The hook before the backup failed/);
    await expect(app.plan(define, { restoreFrom: folder })).rejects.toThrow("was interrupted, and is incomplete");
    const result = await app.attemptBackup(define, folder);
    expectSuccess(result);
    expect(summaryOf(result.plan)).toEqual(["export quiet/data none", "export quiet/db none"]);
    expect(await server.sh("quiet", "cat /data/hooks")).toBe("after\nbefore\nafter");
    expect(await server.api("GET", "/1.0/instances/quiet/backups")).toEqual([]);
    const names = ["", ...readdirSync(folder, { recursive: true, encoding: "utf8" })];
    expect(names.filter((name) => statSync(join(folder, name)).mode & 0o077)).toEqual([]);
    await expect(app.attemptBackup(define, folder)).rejects.toThrow("holds a backup already");

    await server.cli("delete", "--force", "quiet");
    const { plan } = await app.deploy(define, { restoreFrom: folder });
    expect(plan.notices).toMatchObject([{ path: "quiet/data", message: expect.stringContaining("It exists") }]);
    expect(await server.sh("quiet", "cat /data/hooks")).toBe("after\nbefore\nafter");
    await app.destroy();
    await app.deploy(define, { restoreFrom: folder });
    expect(await server.sh("quiet", "cat /data/hooks")).toBe("after\nbefore");
    expect([await dataOf(server, "quiet"), await runsIn(server, "quiet")]).toEqual([data, runs]);
  });

  it.concurrent("hold the code that is deployed, and not a migration that has yet to run", async () => {
    const [app, folder] = [deployer("ahead"), newFolder(server)];
    await app.deploy(shop());
    const { plan } = await app.attemptBackup(shop({ migration: "echo undeployed" }), folder);
    expect(plan.notices).toMatchObject([{ message: expect.stringContaining("holds the deployed code") }]);
    const manifest = readFileSync(join(folder, "manifest.json"), "utf8");
    expect([manifest.includes("echo migrate"), manifest.includes("undeployed")]).toEqual([true, false]);
  });

  it.concurrent("are restored beside the original, into another project and pool", async () => {
    const site = (pool: string) => (stack: Stack, all: any) => {
      const [project, id] = [stack.project as string, stack.project === "east" ? 1 : 2];
      new Project(stack, "project", { name: project, features: { images: false } });
      new StoragePool(stack, "root", { name: `${project}-root`, driver: "dir" });
      const network = new Network(stack, "net", {
        name: `${project}br`,
        ipv4: { address: `10.71.${id}.1/24` },
        ipv6: "none",
      });
      const base = new Profile(stack, "base", { rootDisk: { pool: `${project}-root` }, nics: { eth0: { network } } });
      shop({ container: { profiles: [base] }, volume: { pool } })(stack, all);
    };
    const [east, west, folder] = [deployer("twin", "east"), deployer("twin", "west"), newFolder(server)];
    await east.deploy(site("default"));
    expectSuccess(await east.attemptBackup(site("default"), folder));

    const overridesDevices = server.flavor === "incus" && IS_INCUS_7;
    if (!overridesDevices) {
      await expect(west.plan(site("west-root"), { restoreFrom: folder })).rejects.toThrow(
        /twin\/db devices.data.source: Its archive uses the volume "twin-data".*cannot import/s,
      );
    }
    await west.deploy(site(overridesDevices ? "west-root" : "default"), { restoreFrom: folder });
    const look = async (project: string) => [
      await dataOf(server, "twin", project),
      await runsIn(server, "twin", project),
    ];
    expect(await look("west")).toEqual(await look("east"));
    const macOf = (project: string) => server.sh("twin", "cat /sys/class/net/eth0/address", project);
    expect(await macOf("west")).not.toBe(await macOf("east"));
    expect((await instanceOn(server, "twin?project=west")).expanded_devices.root.pool).toBe("west-root");
    await west.destroy();
    expect((await east.plan(site("default"))).changes).toEqual([]);
  });

  it.concurrent("are refused before any write if they are damaged, later, or another stack's", async (test) => {
    const [app, proxy] = await watched(server, "bad", test);
    const [define, folder] = [volumeOnly("bad"), newFolder(server)];
    await expect(app.attemptBackup(define, folder)).rejects.toThrow('No stack "bad" is deployed');
    await app.deploy(define);
    expectSuccess(await app.attemptBackup(define, folder));
    await app.destroy();
    const [index, archive] = [
      join(folder, "backup.json"),
      join(folder, "archives", readdirSync(join(folder, "archives"))[0]!),
    ];
    const refusedAfter = async (file: string, edit: (bytes: Buffer) => Buffer | string, message: string) => {
      const original = readFileSync(file);
      writeFileSync(file, edit(Buffer.from(original)));
      await expect(app.attempt(define, { restoreFrom: folder })).rejects.toThrow(message);
      writeFileSync(file, original);
    };

    proxy.reset();
    await refusedAfter(archive, (bytes) => bytes.subarray(0, -10), "is truncated or altered: the checksum differs");
    await refusedAfter(archive, (bytes) => bytes.fill(1, 40, 41), "is truncated or altered: the checksum differs");
    await refusedAfter(index, (bytes) => bytes.subarray(0, -10), "backup.json is truncated or altered");
    await refusedAfter(
      index,
      (bytes) => String(bytes).replace('"bad/data"', '"bad/other"'),
      "backup.json is truncated or altered",
    );
    await refusedAfter(index, (bytes) => String(bytes).replace('"version": 1', '"version": 2'), "has version 2");
    await expect(new Deployer({ env: proxy.env }, "other").attempt(define, { restoreFrom: folder })).rejects.toThrow(
      "is of another stack",
    );
    await expect(app.attempt(define, { restoreFrom: server.sandbox.dir })).rejects.toThrow("There is no backup in");
    await expect(app.attemptBackup(define, server.sandbox.dir)).rejects.toThrow("is not empty");
    expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);

    writeFileSync(index, `\ufeff${readFileSync(index, "utf8").replaceAll("\n", "\r\n")}`);
    await app.deploy(define, { restoreFrom: folder });
  });

  it.concurrent("are not made where a restricted project blocks them", async () => {
    const define = (stack: Stack) =>
      new Volume(stack, "data", { project: new Project(stack, "blocked", { restricted: true }), pool: "default" });
    await deployer("blocked").deploy(define);
    await expect(deployer("blocked").attemptBackup(define, newFolder(server))).rejects.toThrow(
      /blocks backups.*restricted.backups/s,
    );
  });

  it.concurrent("do not pass for whole when the server's export fails half-way", async () => {
    const [app, folder] = [deployer("torn"), newFolder(server)];
    const define = volumeOnly("torn");
    await app.deploy(define);
    await server.api("POST", "/1.0/storage-pools/default/volumes/custom/torn/snapshots", { name: "gone" });
    await server.sandbox.run([
      "rm",
      "-r",
      `${server.sandbox.dir}/server/storage-pools/default/custom-snapshots/default_torn`,
    ]);
    expect(Object.keys(failuresOf(await app.attemptBackup(define, folder)))).toEqual(["torn/data"]);
    expect(existsSync(join(folder, "backup.json"))).toBe(false);
  });

  it.concurrent("are no reason to start empty beside a volume that was restored by hand", async () => {
    const app = deployer("hand");
    await server.cli("storage", "create", "hand-pool", "dir");
    await app.deploy(volumeOnly("hand"));
    await server.cli("storage", "volume", "copy", "default/hand", "hand-pool/hand");
    await server.cli("storage", "volume", "delete", "default", "hand");
    await expect(app.plan(volumeOnly("hand"))).rejects.toThrow(
      /created again, empty, while the volume "hand" in pool "hand-pool".*--adopt/s,
    );
    expect(summaryOf(await app.plan(volumeOnly("hand"), { replace: ["hand/data"] }))).toEqual([
      "create hand/data none",
    ]);
    await app.deploy((stack) => new Volume(stack, "data", { name: "hand", pool: "hand-pool" }), {
      adopt: ["hand/data"],
    });
    expect(await namesWith(server, "hand")).toEqual(["hand"]);
  });
});

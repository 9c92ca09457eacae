import { existsSync } from "node:fs";
import { join } from "node:path";
import { Profile, Project, type Stack } from "@lxdcdk/core";
import type { ApplyResult } from "@lxdcdk/lxd";
import { beforeAll, describe, expect, it } from "vitest";
import { strideOfCuts } from "./support/cuts.js";
import { ALL_CONSENT, expectSuccess } from "./support/deployer.js";
import type { FaultProxy } from "./support/proxy.js";
import { usually } from "./support/servers.js";
import { CORRUPT, dataOf, namesWith, newFolder, runsIn, shop } from "./support/shop.js";
import { addImage, instanceOn, watched } from "./support/shortcuts.js";

const STRIDE = strideOfCuts(12);
const OPTIONS = { ...ALL_CONSENT, concurrency: 1 };

interface Cuts {
  /** Brings the server to the state before the work. */
  prepare?(round: number): Promise<unknown>;
  run(round: number): Promise<ApplyResult>;
  /** Is called right after the cut. */
  meanwhile?(round: number): Promise<unknown>;
  check(round: number): Promise<unknown>;
}

/** Cuts the work off after each of its writes, and has the next run finish it. Returns how many writes it has. */
async function cutAfterEachWrite(proxy: FaultProxy, { prepare, run, meanwhile, check }: Cuts): Promise<number> {
  for (let round = 0; ; round++) {
    proxy.reset();
    await prepare?.(round);
    const cut = STRIDE * (round + 1) - Math.floor(STRIDE / 2);
    const writes: string[] = [];
    proxy.hook = ({ isWrite, isHistoryWrite, method, url }) =>
      (isWrite || isHistoryWrite) && writes.push(`${method} ${url}`) === cut
        ? { cut: "after", stayDead: true }
        : undefined;
    const result = await run(round);
    const wasCut = proxy.dead;
    proxy.reset();
    try {
      if (wasCut) await meanwhile?.(round);
      // A run whose only lost reply is that to its last write, the history's, has succeeded.
      expectSuccess(wasCut && !result.ok ? await run(round) : result);
      await check(round);
    } catch (error: any) {
      throw Object.assign(error, { message: `After a cut at write ${cut}, ${writes.at(-1)}: ${error.message}` });
    }
    if (!wasCut) return writes.length;
  }
}

usually("lxd").describeServers("going back, when the run is cut off", (server) => {
  const slowly = { timeout: 1_800_000 };
  const look = async (name: string, project = "default") => {
    const { config } = await instanceOn(server, `${name}?project=${project}`);
    const identity = ["base_image", "eth0.hwaddr", "cloud-init.instance-id"].map((key) => config[`volatile.${key}`]);
    return [await dataOf(server, name, project), await runsIn(server, name, project), identity];
  };
  /** The checksums of the copies of a shop's data on the server's disk, in volumes and their snapshots. */
  const copiesOf = (name: string) =>
    server.sandbox.run([
      "sh",
      "-c",
      `find ${server.sandbox.dir}/server/storage-pools -path '*${name}-data*' -name rows -exec md5sum {} + 2>/dev/null; true`,
    ]);
  beforeAll(async () => {
    await addImage(server, "next");
    await server.cli("storage", "create", "annex", "dir");
  });

  describe.concurrent("the next run finishes", () => {
    it("an upgrade that keeps the old instance, and its rollback with the data", slowly, async (test) => {
      const [app, proxy] = await watched(server, "undo", test);
      const [good, bad] = [shop(), shop({ container: { image: "next" }, migration: CORRUPT })];
      await app.deploy(good);
      const original = await look("undo");
      const writes = await cutAfterEachWrite(proxy, {
        prepare: () => app.deploy(bad, { ...OPTIONS, snapshot: true }),
        run: () => app.attemptRollback({ ...OPTIONS, data: true }),
        meanwhile: async () => expect(await copiesOf("undo")).toContain(String(original[0]).slice(0, 32)),
        async check() {
          expect([await look("undo"), (await app.plan(good)).changes]).toEqual([original, []]);
          expect(await namesWith(server, "undo")).toHaveLength(3);
        },
      });
      expect(writes).toBeGreaterThan(12);
    });

    it("a rebuild that keeps the old instance", slowly, async (test) => {
      const [app, proxy] = await watched(server, "keep", test);
      const [old, next] = [shop(), shop({ container: { image: "next" } })];
      await app.deploy(old);
      const original = await look("keep");
      const writes = await cutAfterEachWrite(proxy, {
        run: () => app.attempt(next, { ...OPTIONS, snapshot: true }),
        async check() {
          expect([(await app.plan(next)).changes, await namesWith(server, "keep-kept")]).toEqual([
            [],
            [expect.any(String)],
          ]);
          await app.rollback(old, OPTIONS);
          expect(await look("keep")).toEqual(original);
        },
      });
      expect(writes).toBeGreaterThan(12);
    });

    it("a rollback of a file, a migration and the snapshots", slowly, async (test) => {
      const [app, proxy] = await watched(server, "snap", test);
      const [good, bad] = [shop(), shop({ conf: "two", migration: CORRUPT })];
      await app.deploy(good);
      const original = (await look("snap")).slice(0, 2);
      const writes = await cutAfterEachWrite(proxy, {
        prepare: () => app.deploy(bad, { snapshot: true }),
        run: () => app.attemptRollback({ ...OPTIONS, data: true }),
        check: async () =>
          expect([(await look("snap")).slice(0, 2), (await app.plan(good)).changes]).toEqual([original, []]),
      });
      expect(writes).toBeGreaterThan(8);
    });

    it("a backup, and a restore", slowly, async (test) => {
      const [app, proxy] = await watched(server, "safe", test);
      const define = shop({
        container: { backup: { before: ["touch", "/tmp/quiet"], after: ["rm", "-f", "/tmp/quiet"] } },
      });
      await app.deploy(define);
      const original = await look("safe");
      let folder = "";
      const backupWrites = await cutAfterEachWrite(proxy, {
        prepare: async () => (folder = newFolder(server)),
        run: () => app.attemptBackup(define, folder, OPTIONS),
        meanwhile: async () => expect(existsSync(join(folder, "backup.json"))).toBe(false),
        async check() {
          const staged = await server.sandbox.run([
            "sh",
            "-c",
            `find ${server.sandbox.dir}/server/backups -type f -path '*safe*'`,
          ]);
          expect([staged, await server.sh("safe", "ls /tmp"), (await app.plan(define)).changes]).toEqual(["", "", []]);
        },
      });
      const restoreWrites = await cutAfterEachWrite(proxy, {
        prepare: () => app.destroy(),
        run: () => app.attempt(define, { concurrency: 1, restoreFrom: folder }),
        async check() {
          expect([await look("safe"), (await app.plan(define)).changes]).toEqual([original, []]);
          expect(await namesWith(server, "lxdcdk-import")).toEqual([]);
        },
      });
      expect([backupWrites > 4, restoreWrites > 8]).toEqual([true, true]);
    });

    it("a move to another pool and project", slowly, async (test) => {
      const [app, proxy] = await watched(server, "move", test);
      const at = (isAway: boolean) => (stack: Stack, all: any) => {
        const away = new Project(stack, "away", { features: { images: false } });
        const [project, pool] = isAway ? [away, "annex"] : [undefined, "default"];
        const base = new Profile(stack, "base", {
          name: "move",
          project,
          rootDisk: { pool },
          nics: { eth0: { network: "lxdbr0" } },
        });
        shop({ container: { project, profiles: [base] }, volume: { project, pool } })(stack, all);
      };
      await app.deploy(at(false));
      const original = await look("move");
      const writes = await cutAfterEachWrite(proxy, {
        run: (round) => app.attempt(at(round % 2 === 0), { restart: ["**"], concurrency: 1 }),
        async check(round) {
          expect(await look("move", round % 2 === 0 ? "away" : "default")).toEqual(original);
          expect([(await app.plan(at(round % 2 === 0))).changes, await namesWith(server, "move")]).toEqual([
            [],
            ["move", "move-data"],
          ]);
        },
      });
      expect(writes).toBeGreaterThan(12);
    });
  });
});

import { type App, type Stack, StoragePool, type StoragePoolProps } from "@lxdcdk/core";
import { expect } from "vitest";
import { Deployer, expectSuccess, summaryOf } from "./deployer.js";
import type { TestServer } from "./servers.js";
import { CORRUPT, dataOf, runsIn, type Shop, shop } from "./shop.js";
import { addImage, instanceOn } from "./shortcuts.js";

/** An upgrade, a migration that corrupts the data, a rollback, a backup, and a restore once `lose` has taken the server. */
export async function drill(
  server: TestServer,
  pool: StoragePoolProps,
  folder: string,
  lose: (app: Deployer) => Promise<TestServer>,
): Promise<void> {
  const version = (image: string, migration?: string) => (stack: Stack, app: App) => {
    const tank = new StoragePool(stack, "drill-tank", pool);
    const container: Shop["container"] = {
      image,
      rootDisk: { pool: tank },
      config: { "snapshots.schedule": "@yearly" },
    };
    shop({ migration, container, volume: { pool: tank } })(stack, app);
  };
  const app = new Deployer({ env: server.sandbox.env }, "drill");
  const next = await addImage(server, "drill-next");
  const snapshotsOf = (url: string): Promise<string[]> => server.api("GET", `${url}/snapshots`);
  await app.deploy(version("busybox"));
  const data = await dataOf(server, "drill");
  // This is what the schedule does.
  await server.api("POST", "/1.0/instances/drill/snapshots", {});

  await app.deploy(version("drill-next"), { allowDataLoss: ["drill/db"] });
  const [kept] = (await app.withEngine((engine) => engine.list())).flatMap(({ resources }) =>
    resources.filter((it) => it.kept),
  );
  expect(await snapshotsOf(`/1.0/instances/${kept?.name}`)).toHaveLength(1);
  expect((await instanceOn(server, "drill")).config["volatile.base_image"]).toBe(next);
  const runs = await runsIn(server, "drill");

  const { plan } = await app.deploy(version("drill-next", CORRUPT), { snapshot: true });
  expect(plan.snapshots?.map(({ path }) => path).sort()).toEqual(["drill/data", "drill/db"]);
  expect(await dataOf(server, "drill")).not.toBe(data);
  const volume = "/1.0/storage-pools/drill-tank/volumes/custom/drill-data";
  await server.api("POST", `${volume}/snapshots`, { name: "newer" });

  const back = await app.rollback(version("drill-next"), { data: true, allowDataLoss: ["drill/*"] });
  expect(summaryOf(back)).toEqual(["restore drill/data data-loss", "restore drill/db data-loss"]);
  expect([await dataOf(server, "drill"), await runsIn(server, "drill")]).toEqual([data, runs]);
  const losesNewer = pool.driver === "zfs";
  expect(
    back.changes
      .flatMap(({ notes }) => notes)
      .join()
      .includes('newer ones are deleted: "newer"'),
  ).toBe(losesNewer);
  expect(await snapshotsOf(volume)).toHaveLength(losesNewer ? 1 : 2);

  expectSuccess(await app.attemptBackup(version("drill-next"), folder));
  const successor = await lose(app);
  await new Deployer({ env: successor.sandbox.env }, "drill").deploy(version("drill-next"), { restoreFrom: folder });
  expect([await dataOf(successor, "drill"), await runsIn(successor, "drill")]).toEqual([data, runs]);
}

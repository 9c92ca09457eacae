import {
  type Container,
  GuestFile,
  InstanceSnapshot,
  Profile,
  Project,
  type Stack,
  Volume,
  VolumeSnapshot,
} from "@lxdcdk/core";
import { ConsentError } from "@lxdcdk/lxd";
import { beforeAll, expect, it } from "vitest";
import { Deployer, expectSuccess, summaryOf } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { dataOf, namesWith, runsIn, shop } from "./support/shop.js";
import { container, instanceOn } from "./support/shortcuts.js";

usually("lxd").describeServers("moves", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  beforeAll(() => server.cli("storage", "create", "annex", "dir"));

  it.concurrent("take an instance to another pool and project, with its volume, snapshots and identity", async () => {
    const app = deployer("mover");
    const at = (pool: string, name: string) => (stack: Stack, all: any) => {
      const away = new Project(stack, "away", { features: { images: false } });
      const project = name === "away" ? away : undefined;
      const base = new Profile(stack, "base", {
        name: "mover",
        project,
        rootDisk: { pool },
        nics: { eth0: { network: "lxdbr0" } },
      });
      shop({ container: { project, profiles: [base] }, volume: { project, pool } })(stack, all);
      new InstanceSnapshot(stack, "root-snapshot", { instance: stack.node.findChild("db") as Container });
      new VolumeSnapshot(stack, "data-snapshot", { volume: stack.node.findChild("data") as Volume });
    };
    const look = async (project: string) => {
      const { config, expanded_devices, devices } = await instanceOn(server, `mover?project=${project}`);
      const identity = [config["volatile.eth0.hwaddr"], config["volatile.cloud-init.instance-id"]];
      const same = [
        await dataOf(server, "mover", project),
        await runsIn(server, "mover", project),
        identity,
        Object.keys(devices),
      ];
      return { same, pools: [expanded_devices.root.pool, devices.data.pool] };
    };
    await app.deploy(at("default", "default"));
    const { same } = await look("default");

    await expect(app.attempt(at("annex", "default"), { restart: ["mover/data"] })).rejects.toThrow(ConsentError);
    const restart = ["mover/data", "mover/db"];
    const { plan } = await app.deploy(at("annex", "default"), { restart });
    expect(summaryOf(plan)).toEqual(expect.arrayContaining(["move mover/data restart", "move mover/db restart"]));
    expect(await look("default")).toEqual({ same, pools: ["annex", "annex"] });
    await app.deploy(at("default", "away"), { restart });
    expect(await look("away")).toEqual({ same, pools: ["default", "default"] });
    await app.rollback(at("annex", "default"), { restart });
    expect(await look("default")).toEqual({ same, pools: ["annex", "annex"] });
    expect(await namesWith(server, "mover")).toEqual(["mover", "mover-data"]);
  });

  it.concurrent("take a volume that a profile gives to two instances elsewhere, replace it, and delete it once retained", async () => {
    const app = deployer("shared");
    const at =
      (pool: string, name = "shared") =>
      (stack: Stack) => {
        const volume = new Volume(stack, "data", { name, pool });
        const profile = new Profile(stack, "shared", { mounts: { data: { volume, path: "/data" } } });
        const [one] = ["shared1", "shared2"].map((id) => container(id, { profiles: ["default", profile] })(stack));
        new GuestFile(one!, "note", { path: "/data/note", content: "note" });
        new Volume(stack, "spare", { name: "shared-spare", pool: "default" });
      };
    const seen = () => Promise.all(["shared1", "shared2"].map((name) => server.sh(name, "cat /data/*")));
    await app.deploy(at("default"));
    await server.sh("shared1", "echo rows >/data/rows");

    await server.cli("launch", "busybox", "lodger", "--profile", "default", "--profile", "shared");
    await expect(app.plan(at("annex"))).rejects.toThrow(
      /cannot move a volume that is attached to the running container "lodger"/,
    );
    await server.cli("delete", "--force", "lodger");
    const { plan } = await app.deploy(at("annex", "shared-new"), { restart: ["shared/data"] });
    expect(plan.changes[0]).toMatchObject({ action: "move", reaches: [{ name: "shared1" }, { name: "shared2" }] });
    expect(await seen()).toEqual(["noterows", "noterows"]);

    const replace = ["shared/data"];
    await expect(app.attempt(at("annex", "shared-new"), { replace, restart: replace })).rejects.toThrow(ConsentError);
    await app.deploy(at("annex", "shared-new"), { replace, allowDataLoss: replace });
    expect(await seen()).toEqual(["note", "note"]);

    const destroy = (only: string, includeRetained = false) =>
      app.withEngine(async (engine) => {
        const deployment = await engine.planDestroy([app.selector], { only: [only], includeRetained });
        expectSuccess(await deployment.apply());
        return summaryOf(deployment.plan);
      });
    await expect(destroy("shared/data", true)).rejects.toThrow("cannot be deleted");
    await expect(destroy("shared/absent")).rejects.toThrow("--only shared/absent matches no resource");
    expect(await destroy("shared/spare")).toEqual(["retain shared/spare none"]);
    expect(await destroy("shared/spare", true)).toEqual(["delete shared/spare data-loss"]);
    expect(await destroy("shared/shared1")).toEqual(["delete shared/shared1 data-loss"]);
    expect(await namesWith(server, "shared")).toEqual(["shared-new", "shared2"]);
    expect((await app.history())[0]).toMatchObject({ command: "destroy", hasManifest: true });
  });
});

import { Container, InstanceSnapshot, Project, type Stack, Volume, VolumeSnapshot } from "@lxdcdk/core";
import { afterEach, expect, it } from "vitest";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { usually } from "./support/servers.js";

usually("lxd").describeServers("copies and snapshots", (server) => {
  const deployer = () => new Deployer({ env: server.sandbox.env }, "shop");
  afterEach(() => deployer().destroy());

  it("copies an instance's disk, now or as a snapshot has it, and none of its keys or devices", async () => {
    const original = (stack: Stack) => {
      const db = new Container(stack, "db", {
        image: "busybox",
        rootDisk: { pool: "default" },
        limits: { cpu: 1 },
        devices: { port: { type: "proxy", listen: "tcp:127.0.0.1:5432", connect: "tcp:127.0.0.1:5432" } },
      });
      return db;
    };
    const snapshotted = (stack: Stack) => new InstanceSnapshot(stack, "monday", { instance: original(stack) });
    await deployer().deploy(original);
    await server.sh("db", "echo monday >/day");
    await deployer().deploy(snapshotted);
    await server.sh("db", "echo tuesday >/day");

    const copies = (stack: Stack) => {
      const project = new Project(stack, "lab", { config: { "features.profiles": false } });
      new Container(stack, "now", { copyOf: { source: "db", project: "default" }, project });
      new Container(stack, "then", { copyOf: "db/monday", limits: { memory: "64MiB" } });
    };
    await deployer().deploy((stack) => [snapshotted(stack), copies(stack)]);
    expect([await server.sh("now", "cat /day", "lab"), await server.sh("then", "cat /day")]).toEqual([
      "tuesday",
      "monday",
    ]);
    const { config, devices } = await server.api("GET", "/1.0/instances/then");
    expect([config["limits.cpu"], config["limits.memory"], devices]).toEqual([undefined, "64MiB", {}]);

    const { plan } = await deployer().deploy(copies, { allowDataLoss: ["shop/db", "shop/monday"] });
    expect(summaryOf(plan)).toEqual(["delete shop/db data-loss", "delete shop/monday data-loss"]);
  });

  it("copies a volume, now or as a snapshot has it", async () => {
    const app =
      (stage: number): Define =>
      (stack) => {
        const data = new Volume(stack, "data", { pool: "default", description: "original", config: { "user.a": "1" } });
        const mounts: Record<string, { volume: Volume; path: string }> = { data: { volume: data, path: "/data" } };
        if (stage > 0) new VolumeSnapshot(stack, "monday", { volume: data });
        for (const [name, copyOf] of stage > 1 ? Object.entries({ now: data, past: "data/monday" }) : []) {
          mounts[name] = { volume: new Volume(stack, name, { pool: "default", copyOf }), path: `/${name}` };
        }
        new Container(stack, "db", { image: "busybox", mounts });
      };
    await deployer().deploy(app(0));
    await server.sh("db", "echo monday >/data/day");
    await deployer().deploy(app(1));
    await server.sh("db", "echo tuesday >/data/day");
    await deployer().deploy(app(2));
    expect(await server.sh("db", "cat /now/day /past/day")).toBe("tuesday\nmonday");
    expect(await server.api("GET", "/1.0/storage-pools/default/volumes/custom/now/snapshots")).toEqual([]);
  });

  it("orders an original, its snapshot and the copy in one deploy", async () => {
    const { outcomes } = await deployer().deploy((stack) => {
      new Volume(stack, "a", { pool: "default", copyOf: "c/b" });
      new VolumeSnapshot(stack, "b", { volume: new Volume(stack, "c", { pool: "default" }) });
    });
    expect(outcomes.map(({ change }) => change.name)).toEqual(["c", "b", "a"]);
  });

  it("fails the plan for an original or a snapshot that is not there", async () => {
    const plan = (copyOf: string) =>
      deployer().plan((stack) => [new Container(stack, "db", {}), new Container(stack, "copy", { copyOf })]);
    await deployer().deploy((stack) => new Container(stack, "db", {}));
    await expect(plan("nothing")).rejects.toThrow('There is no instance "nothing" to copy.');
    await expect(plan("db/never")).rejects.toThrow('The instance "db" has no snapshot "never".');
  });

  it("keeps owning snapshots through renames and a restore, but not those of a copy", async () => {
    const app =
      (name: string, second: string): Define =>
      (stack) => {
        const instance = new Container(stack, "db", { name });
        const first = new InstanceSnapshot(stack, "first", { instance });
        new InstanceSnapshot(stack, "second", { instance, name: second }).node.addDependency(first);
      };
    await deployer().deploy(app("db", "second"));
    await server.api("PUT", "/1.0/instances/db", { restore: "first" });
    await server.cli("copy", "db", "theirs");
    await deployer().deploy(app("db", "later"));
    const taken = (await server.api("GET", "/1.0/instances/db/snapshots/later")).created_at;
    await deployer().deploy(app("store", "later"));
    expect((await server.api("GET", "/1.0/instances/store/snapshots/later")).created_at).toBe(taken);

    await server.api("POST", "/1.0/instances/store/snapshots", { name: "by-hand" });
    await deployer().destroy();
    expect(await server.api("GET", "/1.0/instances")).toEqual(["/1.0/instances/theirs"]);
    expect(await server.api("GET", "/1.0/instances/theirs/snapshots")).toHaveLength(2);
  });

  it("deletes a snapshot only with consent", async () => {
    const volume = (stack: Stack) => new Volume(stack, "data", { pool: "default" });
    await deployer().deploy((stack) => new VolumeSnapshot(stack, "kept", { volume: volume(stack) }));
    await expect(deployer().attempt(volume)).rejects.toMatchObject({ name: "ConsentError" });
    await deployer().deploy(volume, { allowDataLoss: ["shop/kept"] });
  });

  it("keeps the files of a volume readable that a container with an id map of its own has written", async () => {
    const isolated = { image: "busybox", config: { "security.idmap.isolated": true } };
    const app =
      (withCopies: boolean): Define =>
      (stack) => {
        const source = new Volume(stack, "private", { pool: "default" });
        new Container(stack, "writer", { ...isolated, mounts: { data: { volume: source, path: "/data" } } });
        if (!withCopies) return;
        const snapshot = new VolumeSnapshot(stack, "then", { volume: source }).name;
        const mounts = {
          one: { volume: new Volume(stack, "twin", { pool: "default", copyOf: source }), path: "/one" },
          two: { volume: new Volume(stack, "past", { pool: "default", copyOf: { source, snapshot } }), path: "/two" },
        };
        new Container(stack, "reader", { image: "busybox", mounts });
      };
    const site = new Deployer({ env: server.sandbox.env }, "idmap");
    await site.deploy(app(false));
    await server.sh("writer", "umask 077; echo private >/data/file");
    await site.deploy(app(true));
    expect(await server.sh("reader", "cat /one/file /two/file")).toBe("private\nprivate");
  });
});

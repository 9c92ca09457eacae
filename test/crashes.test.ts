import { existsSync } from "node:fs";
import { type Stack, Volume } from "@lxdcdk/core";
import { beforeAll, expect, it } from "vitest";
import { ALL_CONSENT, Deployer, expectSuccess } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { addImage, container, instanceNames, instanceOn } from "./support/shortcuts.js";
import { identityOf } from "./support/witness.js";

const fleet = (prefix: string, size: number) => (stack: Stack) => {
  for (let n = 0; n < size; n++) container(`${prefix}${n}`)(stack);
};

usually("incus").describeServers("a deploy that is cut short", (server) => {
  const namesLike = async (prefix: string) => (await instanceNames(server)).filter((name) => name.startsWith(prefix));
  let oddImage: string;
  beforeAll(async () => {
    oddImage = await addImage(server, "odd");
  });

  it("starts nothing new once it is aborted, and lets what has started end", async () => {
    const app = new Deployer({ env: server.sandbox.env }, "aborted");
    const controller = new AbortController();
    const { ok, outcomes } = await app.attempt(fleet("abort", 3), {
      concurrency: 1,
      signal: controller.signal,
      onEvent: ({ type }) => type === "started" && controller.abort(),
    });
    const skipped = { status: "skipped", reason: "The deploy was interrupted." };
    expect({ ok, outcomes }).toMatchObject({ ok: false, outcomes: [{ status: "done" }, skipped, skipped] });
    expect([await namesLike("abort"), await server.sh("abort0", "echo up")]).toEqual([["abort0"], "up"]);
    expect((await app.deploy(fleet("abort", 3))).plan.changes).toHaveLength(2);
  });

  it("breaks nothing when the same deploy runs twice at once", async () => {
    const app = new Deployer({ env: server.sandbox.env }, "twice");
    const define = (version: number) => (stack: Stack) => {
      const volume = new Volume(stack, "twice-data", { pool: "default", config: { "user.version": version } });
      container("renamed", { name: `twice-renamed${version}` })(stack);
      const mounts = { data: { volume, path: "/data" } };
      container("twice-rebuilt", { image: version === 1 ? "busybox" : "odd", mounts })(stack);
    };
    const race = async (version: number) => {
      await app.withDeployment(define(version), {}, (one) =>
        app.withDeployment(define(version), {}, (other) =>
          Promise.all([one, other].map((deployment) => deployment.apply({ consent: ALL_CONSENT }))),
        ),
      );
      await app.deploy(define(version), ALL_CONSENT);
      const renamed = await identityOf(server, `twice-renamed${version}`);
      const rebuilt = await server.sh("twice-rebuilt", "cat /sys/class/net/eth0/address; ls /data");
      return [renamed.container, rebuilt];
    };
    const [renamed, rebuilt] = await race(1);
    await server.sh("twice-rebuilt", "touch /data/file");
    expect(await race(2)).toEqual([renamed, `${rebuilt}\nfile`]);
    expect([await namesLike("twice"), await namesLike("lxdcdk")]).toEqual([["twice-rebuilt", "twice-renamed2"], []]);
  });

  it("finishes a rebuild in the middle of which the daemon died", async () => {
    const app = new Deployer({ env: server.sandbox.env }, "wiped");
    await app.deploy(container("wiped"));
    const { mac } = await identityOf(server, "wiped");
    const witness = `${server.sandbox.dir}/server/storage-pools/default/containers/wiped/rootfs/witness`;
    expect(existsSync(witness)).toBe(true);
    const rebuilding = app.attempt(container("wiped", { image: "odd" }), ALL_CONSENT);
    await expect.poll(() => existsSync(witness), { interval: 1, timeout: 120_000 }).toBe(false);
    await server.sandbox.killDaemon();
    await rebuilding;

    await server.sandbox.restartDaemon();
    await app.deploy(container("wiped", { image: "odd" }), ALL_CONSENT);
    expect((await identityOf(server, "wiped")).mac).toBe(mac);
    expect((await instanceOn(server, "wiped")).config["volatile.base_image"]).toBe(oddImage);
  });

  it("makes again what a daemon that died during twenty creates left half-made, and nothing else", async () => {
    const app = new Deployer({ env: server.sandbox.env }, "crashed");
    expectSuccess(await app.attempt(fleet("many", 1)));
    const before = await identityOf(server, "many0");
    let killed: Promise<void> | undefined;
    const { ok } = await app.attempt(fleet("many", 21), {
      concurrency: 20,
      onEvent: ({ type }) => {
        if (type === "progress") killed ??= server.sandbox.killDaemon();
      },
    });
    await killed;
    expect(ok).toBe(false);

    await server.sandbox.restartDaemon();
    await app.deploy(fleet("many", 21));
    const statuses = await Promise.all(
      (await namesLike("many")).map(async (it) => (await instanceOn(server, it)).status),
    );
    expect(statuses).toEqual(Array(21).fill("Running"));
    expect(await identityOf(server, "many0")).toEqual(before);
  });
});

import { existsSync } from "node:fs";
import { type Stack, Volume } from "@lxdcdk/core";
import { beforeAll, expect, it } from "vitest";
import { ALL_CONSENT, Deployer, expectSuccess } from "./support/deployer.js";
import { describeServers } from "./support/servers.js";
import { addImage, container, instanceNames, instanceOn, watched } from "./support/shortcuts.js";
import { identityOf } from "./support/witness.js";

const fleet = (prefix: string, size: number) => (stack: Stack) => {
  for (let n = 0; n < size; n++) container(`${prefix}${n}`)(stack);
};

describeServers("a deploy that is cut short", (server) => {
  const namesLike = async (prefix: string) => (await instanceNames(server)).filter((name) => name.startsWith(prefix));
  let images: string[];
  beforeAll(async () => {
    images = [await addImage(server, "even"), await addImage(server, "odd")];
  });

  it("is finished by the next, after whichever write the connection is cut", async () => {
    let nextCut = 1;
    let writesOfWholeDeploy = Number.POSITIVE_INFINITY;

    // From each version to the next is a create, a delete, a rename, a restart and a rebuild.
    async function walk(lane: string): Promise<void> {
      const define = (version: number) => (stack: Stack) => {
        const mounts = { data: { volume: new Volume(stack, `${lane}-data`, { pool: "default" }), path: "/data" } };
        container(`${lane}-passing${version}`, { running: false })(stack);
        container("renamed", { name: `${lane}-renamed${version}` })(stack);
        container(`${lane}-restarted`, { environment: { VERSION: version } })(stack);
        container(`${lane}-rebuilt`, { image: version % 2 ? "odd" : "even", mounts })(stack);
      };
      const lasting = async (version: number) => {
        const [renamed, restarted, rebuilt] = await Promise.all([
          identityOf(server, `${lane}-renamed${version}`),
          identityOf(server, `${lane}-restarted`),
          server.sh(`${lane}-rebuilt`, "cat /sys/class/net/eth0/address /data/file"),
        ]);
        return [renamed.container, renamed.mac, restarted.container, rebuilt];
      };
      const [app, proxy] = await watched(server, lane);
      await app.deploy(define(0));
      await server.sh(`${lane}-rebuilt`, "echo kept >/data/file");
      const original = await lasting(0);

      for (let version = 1; nextCut <= writesOfWholeDeploy; version++) {
        const cut = nextCut++;
        proxy.reset();
        proxy.hook = ({ isWrite }) =>
          isWrite && proxy.writes.length === cut ? { cut: "after", stayDead: true } : undefined;
        const result = await app.attempt(define(version), { ...ALL_CONSENT, concurrency: 1 });
        if (!proxy.dead) {
          expectSuccess(result);
          writesOfWholeDeploy = proxy.writes.length;
        }
        const moment = `cut after write ${cut}: ${proxy.writes.at(-1)?.method} ${proxy.writes.at(-1)?.url}`;

        // Early in a create and in the middle of a rename, the server's list may leave the instance out.
        const { method, url = "", body } = proxy.writes.at(-1) ?? {};
        if (method === "POST" && url.startsWith("/1.0/instances") && body?.name) {
          await expect.poll(() => instanceNames(server), { timeout: 60_000 }).toContain(body.name);
        }
        proxy.reset();
        await app.deploy(define(version), ALL_CONSENT).catch((error) => {
          throw Object.assign(error, { message: `${moment}: ${error.message}` });
        });
        expect(await lasting(version), moment).toEqual(original);
        const names = [`passing${version}`, "rebuilt", `renamed${version}`, "restarted"];
        expect(await namesLike(lane), moment).toEqual(names.map((name) => `${lane}-${name}`));
        expect(await server.sh(`${lane}-restarted`, "cat /proc/1/environ"), moment).toContain(`VERSION=${version}\0`);
        const { config } = await instanceOn(server, `${lane}-rebuilt`);
        expect(config["volatile.base_image"], moment).toBe(images[version % 2]);
      }
    }

    await Promise.all(["north", "east", "south", "west"].map(walk));
    expect(writesOfWholeDeploy).toBeGreaterThan(15);
    expect(await namesLike("lxdcdk")).toEqual([]);
  }, 900_000);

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
    expect((await instanceOn(server, "wiped")).config["volatile.base_image"]).toBe(images[1]);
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

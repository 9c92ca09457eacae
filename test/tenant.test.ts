import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Container, Network, Profile, Stack, StoragePool, Volume } from "@lxdcdk/core";
import type { RemoteSettings } from "@lxdcdk/lxd/client";
import { beforeAll, expect, it } from "vitest";
import { enableHttps, type HttpsEndpoint, trustToken } from "./rigs/https.js";
import { Deployer } from "./support/deployer.js";
import { editsOf } from "./support/edits.js";
import { sideBySide } from "./support/servers.js";

sideBySide.describeServers("tenants and projects", (server) => {
  let endpoint: HttpsEndpoint;
  const emptyFolder = () => mkdtempSync(join(server.sandbox.dir, "client-"));
  /** Deploys from a machine that has nothing but this client folder. */
  const remotely = (name: string, prod: RemoteSettings, folder = emptyFolder()) => {
    const prefix = server.flavor.toUpperCase();
    const env = { [`${prefix}_CONF`]: folder, LXD_GLOBAL_CONF: folder, INCUS_GLOBAL_CONF: folder };
    return new Deployer({ env, remotes: { prod: { address: endpoint.url, ...prod } } }, name, { remote: "prod" });
  };
  const tenant = async (name: string, projects = ["team"]) =>
    remotely(name, { trustToken: await trustToken(server, name, projects), project: "team" });
  const admin = (name: string, project?: string) => new Deployer({ env: server.sandbox.env }, name, { project });

  beforeAll(async () => {
    endpoint = await enableHttps(server);
    const config = { restricted: "true", "features.images": "false" };
    for (const name of ["team", "rivals"]) await server.api("POST", "/1.0/projects", { name, config });
    await server.cli("storage", "set", "default", "volume.snapshots.expiry=1d");
  });

  it("enrols once with a token, and says that it is spent when the certificate is lost", async () => {
    const folder = emptyFolder();
    const token = await trustToken(server, "pipeline");
    const pipeline = remotely("pipeline", { trustToken: token }, folder);
    const define = (stack: Stack) => new Container(stack, "web", { image: "busybox" });
    await pipeline.deploy(define);
    expect((await pipeline.deploy(define)).outcomes).toEqual([]);
    expect(await server.api("GET", "/1.0/certificates?recursion=1")).toMatchObject([{ name: "pipeline" }]);
    expect(JSON.stringify(pipeline.synthesize(define).manifest)).not.toContain(token);

    rmSync(folder, { recursive: true });
    await expect(pipeline.plan(define)).rejects.toThrow('The trust token for remote "prod" is spent');
  });

  it("masks what a pool hands down, and reverts drift, for a tenant who cannot read the pool", async () => {
    const team = await tenant("storage");
    const path = "/1.0/storage-pools/default/volumes/custom/data?project=team";
    const define = (stack: Stack) => {
      const data = new Volume(stack, "data", { pool: "default", size: "16MiB" });
      const base = new Profile(stack, "base", { rootDisk: { pool: "default" }, nics: { eth0: { network: "lxdbr0" } } });
      const mounts = { data: { volume: data, path: "/srv" } };
      new Container(stack, "db", { image: "busybox", profiles: [base], mounts, waitFor: { ipv4: true } });
    };
    await team.deploy(define);
    await server.sh("db", "echo precious >/srv/file", "team");

    await server.api("PATCH", path, { config: { "snapshots.pattern": "by-hand-%d" } });
    const { plan } = await team.deploy(define);
    expect(editsOf(plan)).toEqual(["storage/data snapshots.pattern: by-hand-%d -> null (drift)"]);
    const { config } = await server.api("GET", path);
    expect([config["snapshots.expiry"], config["snapshots.pattern"]]).toEqual(["1d", undefined]);
    expect(await server.sh("db", "cat /srv/file", "team")).toBe("precious");

    await team.destroy();
    expect(await server.api("GET", "/1.0/instances?project=team")).toEqual([]);
    await expect(server.api("GET", path)).rejects.toMatchObject({ status: 404 });
  });

  it("finds its resources with a certificate for the default project and one more", async () => {
    const both = await tenant("both", ["default", "team"]);
    await both.deploy((stack) => {
      for (const project of ["default", "team"]) {
        new Volume(stack, `${project}-volume`, { pool: "default", project });
        new Container(stack, `${project}-empty`, { project, running: false, rootDisk: { pool: "default" } });
      }
    });
    expect((await both.destroy()).changes).toHaveLength(4);
  });

  it("gives a tenant the reason for what it may not do", async () => {
    const team = await tenant("bold");
    const elsewhere = team.plan((stack) => new Profile(stack, "spy", { project: "rivals" }));
    await expect(elsewhere).rejects.toThrow('project "rivals"');
    const { outcomes } = await team.attempt((stack) => new StoragePool(stack, "own", { driver: "dir" }));
    expect(outcomes).toMatchObject([
      { status: "failed", reason: expect.stringMatching(/restricted|forbidden|authorized/i) },
    ]);
  });

  it("says that bridges of one name in two projects both are kept in the default project", async () => {
    const bridge = (stack: Stack) => new Network(stack, "br0", { ipv4: { address: "10.61.0.1/24" }, ipv6: "none" });
    const together = admin("one", "team").plan((stack, app) => {
      bridge(stack);
      bridge(new Stack(app, "two", { project: "rivals" }));
    });
    await expect(together).rejects.toThrow(
      /collides with one\/br0.*features.networks off, both are kept in project "default"/,
    );

    await admin("one", "team").deploy(bridge);
    const [change] = (await admin("two", "rivals").plan(bridge)).changes;
    expect(change).toMatchObject({ project: "default", needs: ["adopt"] });
    expect(change?.notes.join(" ")).toMatch(
      /keeps this resource in project "default".*belongs to one\/br0.*Only one stack/,
    );
    await admin("one", "team").destroy();
  });

  it("refuses what needs a cluster", async () => {
    const plan = admin("alone").plan((stack) => {
      new StoragePool(stack, "pool", { driver: "dir", memberConfig: { m1: { source: "/srv" } } });
      new Volume(stack, "volume", { pool: "default", target: "m1" });
      new Container(stack, "container", { image: "busybox", target: "m1" });
    });
    const message = 'This needs a cluster, and the server "local" is not in one.';
    await expect(plan).rejects.toMatchObject({ problems: Array(3).fill({ message }) });
  });
});

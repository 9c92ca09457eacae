import { basename } from "node:path";
import { Network, ServerConfig, Volume } from "@lxdcdk/core";
import { expect, it, onTestFinished } from "vitest";
import { enableHttps, makeCertificate, trust } from "./rigs/https.js";
import { startSimplestreams } from "./rigs/image-server.js";
import { enableOvn, UPLINK } from "./rigs/ovn.js";
import { useCli } from "./support/cli.js";
import { Deployer } from "./support/deployer.js";
import { expectToTypeCheck, importAndAdopt, stateOf } from "./support/importing.js";
import { startProxy } from "./support/proxy.js";
import { usually } from "./support/servers.js";
import { addImage, instanceOn } from "./support/shortcuts.js";
import { folderWith } from "./support/sources.js";
import { identityOf } from "./support/witness.js";

const cli = useCli();

const USER_DATA =
  "#cloud-config\n# Keep   this!\t\n\npackages:   [ curl ,jq ]  \r\nruncmd:\n    -  echo `id` $HOME \\n\n\n";

// The tests of a server build on each other: each imports what the earlier ones have left without an owner.
usually("lxd").describeServers("importing", (server) => {
  const run = async (...lines: string[]) => {
    for (const line of lines) await server.cli(...line.split(" "));
  };
  const sources: string[] = [];
  const adopt = async (stack: string, options: Parameters<typeof importAndAdopt>[1] = {}) => {
    const app = await importAndAdopt(server, { stack, ...options });
    sources.push(app.source);
    return { ...app, paths: app.resources.map(({ path }) => path.slice(stack.length + 1)) };
  };

  it("adopts a container whose alias has moved and whose user-data is untidy, and gives it back", async () => {
    await server.cli("launch", "busybox", "web", "-c", `cloud-init.user-data=${USER_DATA}`, "-c", "limits.cpu=1");
    await run("config set web environment.DB_PASSWORD=hunter2", "image alias delete busybox");
    await addImage(server, "busybox");
    const [identity, state, { config }] = [
      await identityOf(server, "web"),
      await stateOf(server),
      await instanceOn(server, "web"),
    ];
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    const folder = cli.folder({}, proxy.env);

    const imported = await folder.run("import", "--out", "main.ts");
    expect(imported).toMatchObject({ code: 0, stdout: "" });
    expect(imported.stderr).toMatch(/WEB_DB_PASSWORD +environment\.DB_PASSWORD of imported\/web/);
    expect(imported.stderr + folder.read("main.ts")).not.toContain("hunter2");
    expect(folder.read("main.ts")).toContain(`image: "${config["volatile.base_image"].slice(0, 12)}"`);
    expect(folder.read("main.ts")).toContain(`new App({ name: "${basename(folder.dir)}" })`);
    expect(proxy.writes).toEqual([]);
    sources.push(folder.read("main.ts"));

    folder.env.WEB_DB_PASSWORD = "hunter2";
    const deployed = await folder.run("deploy", "--yes", "--adopt", "**");
    expect(deployed.code, deployed.stderr).toBe(0);
    // The container, the pool, the bridge and the default profile.
    expect((deployed.stdout + deployed.stderr).match(/only its ownership marker is written/g)).toHaveLength(4);
    expect((await folder.run("diff", "--exit-code")).code).toBe(0);
    const { "user.lxdcdk": marker, ...kept } = (await instanceOn(server, "web")).config;
    expect([JSON.parse(marker).path, kept]).toEqual(["imported/web", config]);
    expect(kept["cloud-init.user-data"]).toBe(USER_DATA);
    expect([await identityOf(server, "web"), await stateOf(server)]).toEqual([identity, state]);

    expect((await folder.run("import")).stderr).toContain('The stack "imported" is deployed already');
    expect((await folder.run("release", "imported", "--yes")).code).toBe(0);
    expect((await instanceOn(server, "web")).config).toEqual(config);
    expect((await folder.run("import")).stdout).toBe(folder.read("main.ts"));
    await adopt("first", { secret: "hunter2" });
  });

  it("takes one project, overwrites no file, and answers in JSON", async () => {
    await run("project create shop -c features.images=false", "--project shop init busybox db -s default -n lxdbr0");
    await run("profile create elsewhere");
    const folder = cli.folder({ "main.ts": "mine" }, server.sandbox.env);
    const refused = await folder.run("import", "--out", "main.ts");
    expect([refused.code, refused.stderr, folder.read("main.ts")]).toEqual([
      1,
      expect.stringContaining("exists"),
      "mine",
    ]);
    expect((await folder.run("import", "--project", "shpo")).stderr).toContain("the known ones are: default, shop");

    const app = JSON.parse(
      (await folder.run("import", "--project", "shop", "--stack", "s", "--json", "--out", "a/b.ts")).stdout,
    );
    expect(app.source).toBe(folder.read("a/b.ts"));
    expect(app.source).toContain('new Stack(app, "s", { project: "shop" })');
    expect(app.resources).toEqual([
      { path: "s/shop", kind: "project", project: null, name: "shop" },
      { path: "s/db", kind: "instance", project: "shop", name: "db" },
    ]);
    await adopt("shop", { project: "shop" });
    await run("profile delete elsewhere");
  });

  it("refers by name to what another stack owns, and leaves that stack's settings to it", async () => {
    await new Deployer({ env: server.sandbox.env }, "base").deploy((stack) => [
      new Network(stack, "basebr", { ipv4: { address: "10.81.0.1/24" }, ipv6: "none" }),
      new Volume(stack, "shared", { pool: "default" }),
      new ServerConfig(stack, "settings", { config: { "user.owned": 1 } }),
    ]);
    await run("init --empty guest -n basebr", "storage volume attach default shared guest shared /srv");
    await run("network forward create basebr 192.0.2.1", "config set user.free=2");
    if (server.flavor === "lxd") await run("config set core.trust_password=sesame");

    const { source, paths, notices } = await adopt("guests");
    expect(paths).toEqual(["basebr-192.0.2.1", "guest", "server-settings"]);
    expect(source).toContain('network: "basebr"');
    expect(source).toContain('{ volume: "shared", pool: "default", path: "/srv" }');
    expect(source).toContain('{ config: { "user.free": 2 } }');
    expect(notices).toContainEqual({ message: expect.stringMatching(/stack "base" owns .* "basebr"/) });
  });

  it("names images by their remote, and takes lasting snapshots and odd states as they are", async () => {
    const images = await startSimplestreams(server);
    onTestFinished(() => images.stop());
    for (const alias of ["kept", "cached"]) await images.publish(alias);
    const source = {
      type: "image",
      mode: "pull",
      protocol: "simplestreams",
      server: images.url,
      certificate: images.certificate,
    };
    const aliases = [{ name: "tiny/1" }, { name: "tiny/latest" }];
    await server.api("POST", "/1.0/images", { source: { ...source, alias: "kept" }, aliases, auto_update: true });
    await server.api("POST", "/1.0/instances", { name: "two", source: { ...source, alias: "cached" } });
    await run("launch tiny/1 one", "pause one", "storage volume create default data");
    for (const body of [{ name: "good" }, { name: "brief", expires_at: "2999-01-01T00:00:00Z" }]) {
      await server.api("POST", "/1.0/instances/two/snapshots", body);
      await server.api("POST", "/1.0/storage-pools/default/volumes/custom/data/snapshots", body);
    }
    await run("project create bare", "project unset bare features.images");
    const client = folderWith({
      "config.yml": `remotes:\n  mirror: { addr: "${images.url}", protocol: simplestreams }\n`,
    });
    const env = { ...server.sandbox.env, [`${server.flavor.toUpperCase()}_CONF`]: client };

    const app = await adopt("images", { connection: { env } });
    expect(app.paths).toEqual(["bare", "data", "data-good", "tiny-1", "one", "two", "two-good"]);
    expect(app.source).toMatch(/from: "mirror:kept",\s+aliases: \["tiny\/latest"\],\s+autoUpdate: true/);
    expect(app.source).toContain('{ image: tiny1Image, running: "unmanaged" }');
    expect(app.source).toContain('{ image: "mirror:cached", running: false }');
    expect(app.source).toContain('{ config: { "features.images": "" } }');
  });

  it("gives a tenant only what is in its project", async () => {
    await run("project create team", "--project team storage volume create default notes");
    const [{ url, certificate }, client] = [await enableHttps(server), await makeCertificate(server, "ci")];
    await trust(server, client, ["team"]);
    const prod = {
      address: url,
      project: "team",
      serverCertificate: certificate,
      clientCertificate: client.cert,
      clientKey: client.key,
    };
    const tenant = await adopt("tenant", {
      remote: "prod",
      connection: { env: server.sandbox.env, remotes: { prod } },
    });
    expect(tenant.paths).toEqual(["notes"]);
    expect(tenant.source).toContain('new Stack(app, "tenant", { remote: "prod" })');

    const admin = await adopt("admin");
    expect(admin.paths).toEqual(["team", "server-settings", "ci"]);
    expect(admin.source).toContain("projects: [teamProject]");
  });

  it("covers OVN, where ACLs, networks and peers name each other", async () => {
    await enableOvn(server);
    for (const [index, name] of ["left", "right"].entries()) {
      await run(
        `network create ${name} -t ovn network=${UPLINK} ipv4.address=10.74.${index}.1/24 ipv4.nat=true ipv6.address=none bridge.mtu=1400`,
      );
    }
    await run(
      ...["network peer create left out right", "network peer create right back left"],
      ...["network acl create a", "network acl create b", "network acl rule add b ingress action=allow source=a,b"],
      ...["network acl rule add a ingress action=allow source=b,@left/out", "network set left security.acls=a"],
    );
    if (server.flavor === "incus") {
      await run(
        "network load-balancer create left 192.0.2.7",
        "network load-balancer backend add left 192.0.2.7 one 10.74.0.9 8080",
        "network load-balancer port add left 192.0.2.7 tcp 80 one",
        "network integration create far ovn",
      );
    }
    const { source, paths } = await adopt("ovn");
    expect(paths).toEqual(expect.arrayContaining(["a", "b", "left", "right", "left-out", "right-back"]));
    expect(source).toContain("uplink: uplinkNetwork");
    expect(source).toContain("targetNetwork: rightNetwork");
    expect(source.includes("new NetworkLoadBalancer(")).toBe(server.flavor === "incus");
  });

  it("keeps a cluster's keys with their members", async () => {
    await server.api("PUT", "/1.0/cluster", { server_name: "m1", enabled: true });
    await run("network create mv -t macvlan parent=lxdbr0 --target m1", "network create mv -t macvlan");
    await run("storage create local dir --target m1", "storage create local dir", "storage volume create local v");
    await run("cluster group create gpu", "config set core.bgp_routerid=192.0.2.1 user.everywhere=yes");

    const { source, paths } = await adopt("cluster");
    expect(paths).toEqual(["local", "gpu", "mv", "v", "server-settings", "m1-server-settings"]);
    expect(source).toContain('memberConfig: { m1: { parent: "lxdbr0" } }');
    expect(source).toContain('new StoragePool(stack, "local", { driver: "dir" })');
    expect(source).toMatch(/target: "m1",\s+config: \{[^}]*"core\.bgp_routerid"/);
  });

  it("has written only apps that type-check", async () => {
    expect(sources).not.toEqual([]);
    await expectToTypeCheck(...sources);
  });
});

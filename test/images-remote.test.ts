import { Container, Image, Project } from "@lxdcdk/core";
import type { ApplyEvent } from "@lxdcdk/lxd";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { startCluster } from "./rigs/cluster.js";
import { type ImageServer, startSimplestreams } from "./rigs/image-server.js";
import { exposeTo } from "./rigs/ports.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { startProxy } from "./support/proxy.js";
import { type TestServer, usually } from "./support/servers.js";

/** The local image server stands in for "images:". */
function deployerFor(server: TestServer, { url, certificate }: ImageServer, env = server.sandbox.env): Deployer {
  const images = { address: url, protocol: "simplestreams", serverCertificate: certificate } as const;
  return new Deployer({ env, remotes: { images } }, "fleet");
}

async function launchFifteen(server: TestServer, others: readonly TestServer[] = []): Promise<void> {
  const members = others.length > 0 ? ["m1", "m2", "m3"] : [];
  const images = await startSimplestreams(server);
  onTestFinished(() => images.stop());
  for (const { sandbox } of others) {
    const exposed = await exposeTo(sandbox, Number(new URL(images.url).port));
    onTestFinished(() => void exposed.close());
  }
  const fingerprint = await images.publish("tiny");
  const fleet: Define = (stack) => {
    for (let index = 0; index < 15; index++) {
      new Container(stack, `web${index}`, { image: "images:tiny", target: members[index % members.length] });
    }
  };
  const events: ApplyEvent[] = [];
  await deployerFor(server, images).deploy(fleet, { onEvent: (event) => events.push(event) });

  expect(images.downloads).toEqual([fingerprint]);
  const instances: any[] = await server.api("GET", "/1.0/instances?recursion=1");
  expect(instances.map(({ status }) => status)).toEqual(Array(15).fill("Running"));
  expect(await server.api("GET", `/1.0/images/${fingerprint}`)).toMatchObject({ cached: true });
  expect(events).toContainEqual(expect.objectContaining({ type: "progress", message: "waiting for images:tiny" }));
}

usually("incus").describeFlavors("launching on a cluster", (flavor) => {
  it("downloads an image once for fifteen containers on three members", async () => {
    const cluster = await startCluster(flavor);
    onTestFinished(() => cluster.stop());
    await launchFifteen(cluster.m1, [cluster.m2, cluster.m3]);
  });
});

usually("incus").describeServers("images from a remote", (server) => {
  let images: Awaited<ReturnType<typeof startSimplestreams>>;
  let deployer: Deployer;
  beforeAll(async () => {
    images = await startSimplestreams(server);
    deployer = deployerFor(server, images);
  });
  afterAll(() => images.stop());
  const read = (fingerprint: string) => server.api("GET", `/1.0/images/${fingerprint}`);

  it("copies an image, and follows its alias only when told to", async () => {
    const define: Define = (stack) => new Image(stack, "base", { from: "images:moving", aliases: ["more"] });
    const first = await images.publish("moving");
    await deployer.deploy(define);
    expect(await read(first)).toMatchObject({ cached: false, auto_update: false });

    const second = await images.publish("moving");
    expect((await deployer.plan(define)).changes).toEqual([]);
    await deployer.deploy(define, { replace: ["fleet/base"] });
    expect((await read(second)).aliases).toHaveLength(2);
    await expect(read(first)).rejects.toMatchObject({ status: 404 });
    await deployer.destroy();
  });

  it("still owns an image that the server has updated", async () => {
    const define: Define = (stack) => new Image(stack, "base", { from: "images:rolling", autoUpdate: true });
    const first = await images.publish("rolling");
    await deployer.deploy(define);
    const second = await images.publish("rolling");
    await server.api("POST", `/1.0/images/${first}/refresh`);
    expect((await read(second)).aliases).toMatchObject([{ name: "base" }]);
    expect((await deployer.plan(define)).changes).toEqual([]);
    await deployer.destroy();
    await expect(read(second)).rejects.toMatchObject({ status: 404 });
  });

  it("does not take another updating image for its own when the alias is pointed there", async () => {
    const [own, other] = [await images.publish("mine"), await images.publish("theirs")];
    await deployer.deploy((stack) => new Image(stack, "base", { from: "images:mine", autoUpdate: true }));
    const source = { type: "image", mode: "pull", protocol: "simplestreams", alias: "theirs" };
    const pull = { auto_update: true, source: { ...source, server: images.url, certificate: images.certificate } };
    await server.api("POST", "/1.0/images", pull);
    await server.api("PUT", "/1.0/images/aliases/base", { target: other });
    await deployer.destroy();
    expect((await read(other)).fingerprint).toBe(other);
    await expect(read(own)).rejects.toMatchObject({ status: 404 });
  });

  it("leaves an image as it is that someone else copied before", async () => {
    const fingerprint = await images.publish("shared");
    const source = { type: "image", mode: "pull", protocol: "simplestreams", alias: "shared" };
    await server.api("POST", "/1.0/images", {
      public: true,
      source: { ...source, server: images.url, certificate: images.certificate },
    });
    const define: Define = (stack) => new Image(stack, "base", { from: "images:shared" });
    for (const _run of ["first", "second"]) {
      const { outcomes } = await deployer.attempt(define);
      expect(outcomes).toMatchObject([{ status: "failed", reason: expect.stringContaining("already has this image") }]);
    }
    await deployer.destroy();
    expect(await read(fingerprint)).toMatchObject({ public: true, aliases: [] });
  });

  it("launches by fingerprint, though the instance that goes first fails", async () => {
    const image = `images:${(await images.publish("pinned")).slice(0, 12)}`;
    const app =
      (config: Record<string, string>): Define =>
      (stack) => {
        new Container(stack, "a", { image, running: false, config });
        new Container(stack, "b", { image, running: false });
      };
    const { outcomes } = await deployer.attempt(app({ "cloud-init.network-config": "nonsense" }));
    expect(Object.fromEntries(outcomes.map(({ change, status }) => [change.name, status]))).toEqual({
      a: "failed",
      b: "done",
    });
    await deployer.deploy(app({}));

    // What is only cached is no one's, so an Image may take it.
    await deployer.deploy((stack) => new Image(stack, "base", { from: image }), { allowDataLoss: ["**"] });
    await deployer.destroy();
    await expect(read(image.replace("images:", ""))).rejects.toMatchObject({ status: 404 });
  });

  it("leaves nothing from a launch or a rebuild that keeps a project from being deleted", async () => {
    const [, second] = [await images.publish("one"), await images.publish("two")];
    const app =
      (image: string): Define =>
      (stack) => {
        const project = new Project(stack, "lab");
        new Container(stack, "web", { project, profiles: [], image, running: false, rootDisk: { pool: "default" } });
      };
    await deployer.deploy(app("images:one"));
    const { plan } = await deployer.deploy(app("images:two"), { allowDataLoss: ["**"] });
    expect(summaryOf(plan)).toEqual(["replace fleet/web data-loss"]);
    expect((await server.api("GET", "/1.0/instances/web?project=lab")).config["volatile.base_image"]).toBe(second);
    await deployer.destroy();
    expect(await server.api("GET", "/1.0/projects")).toEqual(["/1.0/projects/default"]);
  });

  if (server.flavor === "incus") {
    it("leaves nothing either where a pull takes an image out of the cache, as LXD does from 5.21.2 on", async () => {
      const fingerprint = await images.publish("again");
      const app: Define = (stack) => {
        const project = new Project(stack, "cache");
        const props = { project, profiles: [], running: false, rootDisk: { pool: "default" } };
        new Container(stack, "web", { ...props, image: "images:again" });
      };
      const proxy = await startProxy(server.sandbox);
      onTestFinished(() => proxy.close());
      // Incus has the rebuild that LXD 5.0 lacks, and its database takes the write that UnsetImageCached makes.
      const uncache = `UPDATE images SET cached = 0 WHERE fingerprint = '${fingerprint}'`;
      proxy.hook = ({ method, url }) =>
        method === "POST" && url.startsWith("/1.0/images?")
          ? { rewrite: () => server.cli("admin", "sql", "global", uncache) }
          : undefined;
      await deployer.deploy(app);
      await deployerFor(server, images, proxy.env).deploy(app, { replace: ["fleet/web"], allowDataLoss: ["**"] });
      expect(await read(`${fingerprint}?project=cache`)).toMatchObject({ cached: false });
      await deployer.destroy();
      expect(await server.api("GET", "/1.0/projects")).toEqual(["/1.0/projects/default"]);
    });
  }

  it("downloads an image once for fifteen containers", () => launchFifteen(server));
});

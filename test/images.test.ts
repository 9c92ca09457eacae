import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Container, GuestFile, Image, type ImageProps, InstanceSnapshot, Output, Project } from "@lxdcdk/core";
import { afterEach, expect, it, onTestFinished } from "vitest";
import { execute } from "../packages/lxd/src/sandbox/execute.js";
import { makeImage } from "./rigs/image-server.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { startProxy } from "./support/proxy.js";
import { usually } from "./support/servers.js";

usually("incus").describeServers("images from files and instances", (server) => {
  const deployer = () => new Deployer({ env: server.sandbox.env }, "pics");
  const image =
    (props: ImageProps): Define =>
    (stack) =>
      new Image(stack, "base", props);
  /** The aliases of every image but the sandbox's own, by fingerprint. */
  async function store(): Promise<Record<string, string[]>> {
    const images: any[] = await server.api("GET", "/1.0/images?recursion=1");
    const entries = images.map(({ fingerprint, aliases }) => [
      fingerprint,
      aliases.map(({ name }: any) => name).sort(),
    ]);
    return Object.fromEntries(entries.filter(([, aliases]) => !aliases.includes("busybox")));
  }
  async function importByHand(...aliases: string[]) {
    const packed = await makeImage(server);
    await server.importImage(packed.file, ...aliases);
    return packed;
  }
  afterEach(async () => {
    await deployer().destroy();
    for (const fingerprint of Object.keys(await store())) await server.api("DELETE", `/1.0/images/${fingerprint}`);
  });

  it("launches from an image, and leaves the instance alone when the file changes", async () => {
    const [first, second] = await Promise.all([makeImage(server), makeImage(server)]);
    const app =
      (file: string): Define =>
      (stack) => {
        const base = new Image(stack, "base", { file, aliases: ["apps/base"] });
        new Container(stack, "web", { image: base, running: false });
        new Output(stack, "fingerprint", { value: base.fingerprint });
      };
    expect((await deployer().deploy(app(first.file))).outputs).toMatchObject([{ value: first.fingerprint }]);

    const { plan, outputs } = await deployer().deploy(app(second.file));
    expect(summaryOf(plan)).toEqual(["replace pics/base none"]);
    expect(outputs).toMatchObject([{ value: second.fingerprint }]);
    expect(await store()).toEqual({ [second.fingerprint]: ["apps/base", "base"] });
    expect((await server.api("GET", "/1.0/instances/web")).config["volatile.base_image"]).toBe(first.fingerprint);
    expect((await deployer().plan(app(second.file))).notices).toMatchObject([{ path: "pics/web", field: "image" }]);
  });

  it("uploads an image in two files", async () => {
    const folder = dirname((await makeImage(server)).file);
    const [file, rootfs] = [join(folder, "metadata.tar.gz"), join(folder, "rootfs.tar.gz")];
    await execute(["tar", "-czf", file, "-C", join(folder, "source"), "metadata.yaml"]);
    await execute(["tar", "-I", "gzip -1", "-cf", rootfs, "-C", join(folder, "source/rootfs"), "."]);
    const percents: (number | undefined)[] = [];
    await deployer().deploy(image({ file, rootfs }), {
      onEvent: (event) => event.type === "progress" && percents.push(event.percent),
    });
    expect(percents.at(-1)).toBe(100);
    const hash = createHash("sha256").update(await readFile(file));
    expect(await store()).toEqual({ [hash.update(await readFile(rootfs)).digest("hex")]: ["base"] });
  });

  it("moves an alias between images, and renames one to an alias that it has", async () => {
    const [one, two] = await Promise.all([makeImage(server), makeImage(server)]);
    const app =
      (first: Partial<ImageProps>, second: Partial<ImageProps>): Define =>
      (stack) => {
        new Image(stack, "v1", { file: one.file, ...first });
        new Image(stack, "v2", { file: two.file, ...second });
      };
    await deployer().deploy(app({ aliases: ["latest", "old"] }, {}));
    await deployer().deploy(app({ name: "old" }, { aliases: ["latest"] }));
    expect(await store()).toEqual({ [one.fingerprint]: ["old"], [two.fingerprint]: ["latest", "v2"] });
    await expect(deployer().plan(app({ name: "old", aliases: ["latest"] }, { aliases: ["latest"] }))).rejects.toThrow(
      'The alias "latest" belongs to the image "v2"',
    );
  });

  it("takes neither the alias nor the content of a foreign image", async () => {
    const [foreign, own] = await Promise.all([importByHand("theirs"), makeImage(server)]);
    await expect(deployer().plan(image({ file: own.file, aliases: ["theirs"] }))).rejects.toThrow(/belongs to/);
    await expect(deployer().plan(image({ file: foreign.file }))).rejects.toThrow('already has this image, as "theirs"');
  });

  it("takes back an alias that was pointed at a foreign image, and never deletes that image", async () => {
    const [foreign, own] = await Promise.all([importByHand("theirs"), makeImage(server)]);
    const mislead = () => server.api("PUT", "/1.0/images/aliases/base", { target: foreign.fingerprint });
    await deployer().deploy(image({ file: own.file }));
    await mislead();
    const { plan } = await deployer().deploy(image({ file: own.file }));
    expect(plan.changes).toMatchObject([{ fields: [{ path: ["fingerprint"], cause: "drift" }] }]);
    expect(await store()).toEqual({ [foreign.fingerprint]: ["theirs"], [own.fingerprint]: ["base"] });
    await mislead();
    await deployer().destroy();
    expect(await store()).toEqual({ [foreign.fingerprint]: ["theirs"] });
  });

  it("publishes a snapshot of a running instance, but not the instance itself", async () => {
    const builder = (stack: Parameters<Define>[0]) => new Container(stack, "builder", { image: "busybox" });
    await deployer().deploy(builder);
    await server.sh("builder", "echo baked >/etc/proof");
    await expect(deployer().plan((stack) => new Image(stack, "base", { instance: builder(stack) }))).rejects.toThrow(
      /cannot publish the running container "builder"/,
    );
    await deployer().deploy((stack) => {
      const instance = new InstanceSnapshot(stack, "baked", { instance: builder(stack) });
      new Container(stack, "web", { image: new Image(stack, "base", { instance }) });
    });
    expect(await server.sh("web", "cat /etc/proof")).toBe("baked");
  });

  it("keeps an image in its project, and deletes both", async () => {
    const { file } = await makeImage(server);
    await deployer().deploy((stack) => new Image(stack, "base", { file, project: new Project(stack, "lab") }));
    expect(await server.api("GET", "/1.0/images/aliases?project=lab")).toHaveLength(1);
    expect(await store()).toEqual({});
    await deployer().destroy();
    expect(await server.api("GET", "/1.0/projects")).toEqual(["/1.0/projects/default"]);
  });

  it("finishes an upload or a replacement that was cut off after any write", async () => {
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    const versions = await Promise.all([makeImage(server), makeImage(server)]);
    for (let cutAt = 1, wasCut = true; wasCut; cutAt++) {
      wasCut = false;
      for (const { file, fingerprint } of versions) {
        const define = image({ file, aliases: ["other"], public: true });
        let writes = 0;
        proxy.reset();
        // Reads go on, so that the client does not spend its retries.
        proxy.hook = ({ isWrite }) => (isWrite && ++writes > cutAt ? { cut: "before" } : undefined);
        if (!(await new Deployer({ env: proxy.env }, "pics").attempt(define)).ok) wasCut = true;
        await deployer().deploy(define);
        expect(await store(), `after write ${cutAt}`).toEqual({ [fingerprint]: ["base", "other"] });
      }
      await deployer().destroy();
    }
  });

  it("keeps an alias that was added by hand if it keeps drift, through other edits and a new image", async () => {
    const [first, second] = [await makeImage(server), await makeImage(server)];
    const app =
      (file: string, aliases?: string[]): Define =>
      (stack) =>
        new Image(stack, "kept", { file, aliases, drift: "keep" });
    const aliasesOf = async ({ fingerprint }: typeof first) =>
      (await server.api("GET", `/1.0/images/${fingerprint}`)).aliases.map(({ name }: any) => name).sort();
    const site = new Deployer({ env: server.sandbox.env }, "aliases");
    await site.deploy(app(first.file, ["old"]));
    await server.cli("image", "alias", "create", "by-hand", first.fingerprint);
    expect((await site.plan(app(first.file, ["old"]))).changes).toEqual([]);
    await site.deploy(app(first.file, ["new"]));
    expect(await aliasesOf(first)).toEqual(["by-hand", "kept", "new"]);
    await site.deploy(app(second.file, ["old"]));
    expect(await aliasesOf(second)).toEqual(["by-hand", "kept", "old"]);

    // The first release did not record the declared aliases.
    const ledger = await server.api("GET", "/1.0/profiles/lxdcdk-ledger");
    const unrecorded = JSON.stringify(ledger).replace(/\\"aliases\\":\[[^\]]*\],/, "");
    await server.api("PUT", "/1.0/profiles/lxdcdk-ledger", JSON.parse(unrecorded));
    const { plan } = await site.deploy(app(second.file, ["new"]));
    expect(plan.notices).toMatchObject([{ message: expect.stringContaining("by-hand, old") }]);
    expect(await aliasesOf(second)).toEqual(["by-hand", "kept", "new", "old"]);
    await site.destroy();
  });

  it("publishes an instance and its snapshot from a project that shares the default one's images", async () => {
    const site = new Deployer({ env: server.sandbox.env }, "shared", { project: "sharing" });
    await site.deploy((stack) => {
      new Project(stack, "sharing", { features: { images: false, profiles: false } });
      const [builder, other] = ["builder", "other"].map(
        (id) => new Container(stack, id, { image: "busybox", running: false }),
      );
      const mark = new GuestFile(other!, "mark", { path: "/mark", content: "other" });
      const baked = new InstanceSnapshot(stack, "baked", { instance: other! });
      baked.node.addDependency(mark);
      new Image(stack, "from-instance", { instance: builder! });
      new Image(stack, "from-snapshot", { instance: baked });
    });
    expect(await server.api("GET", "/1.0/images/aliases")).toContain("/1.0/images/aliases/from-snapshot");
    await site.destroy();
  });
});

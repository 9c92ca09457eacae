import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Container, GuestFile, Image, type ImageProps, StorageBucket, Volume, VolumeFile } from "@lxdcdk/core";
import { expect, it, onTestFinished } from "vitest";
import { makeImage, startImageDaemon, startSimplestreams } from "./rigs/image-server.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { changedFields } from "./support/guest.js";
import { describeIncus7, type TestServer, usually } from "./support/servers.js";
import { instanceOn } from "./support/shortcuts.js";

const VOLUMES = "/1.0/storage-pools/default/volumes/custom";
const fileIn = async ({ sandbox }: TestServer, name: string) => join(await mkdtemp(join(sandbox.dir, "file-")), name);

usually("lxd").describeServers("what instances, volumes and images start from", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  it("a backup file, beside its original, and a copy that keeps its config", async () => {
    await server.cli("storage", "volume", "create", "default", "old", "user.note=kept");
    await server.cli("launch", "busybox", "old", "-c", "user.note=kept", "-c", "limits.cpu=2");
    await server.cli("config", "device", "add", "old", "old", "disk", "pool=default", "source=old", "path=/data");
    await server.sh("old", "echo root >/file; echo volume >/data/file");
    const [instanceFile, volumeFile] = [await fileIn(server, "old.tar"), await fileIn(server, "old.tar")];
    await server.cli("export", "old", instanceFile, "--compression=none");
    await server.cli("storage", "volume", "export", "default", "old", volumeFile);

    const site = deployer("from");
    const app: Define = (stack) => {
      const volume = new Volume(stack, "data", { pool: "default", fromBackup: volumeFile });
      const mounts = { data: { volume, path: "/srv" } };
      const made = new Container(stack, "made", { fromBackup: instanceFile, mounts, waitFor: { ipv4: true } });
      new GuestFile(made, "more", { path: "/more", content: "more" });
      new Container(stack, "copy", { copyOf: { source: "old", keepConfig: true }, limits: { cpu: 1 } });
      new Volume(stack, "twin", { pool: "default", copyOf: { source: "old", keepConfig: true } });
    };
    await site.deploy(app);
    expect(await server.sh("made", "cat /file /srv/file /more")).toBe("root\nvolume\nmore");
    expect(await instanceOn(server, "copy")).toMatchObject({
      config: { "user.note": "kept", "limits.cpu": "1" },
      devices: { old: { path: "/data" } },
    });
    expect((await server.api("GET", `${VOLUMES}/twin`)).config["user.note"]).toBe("kept");
    await expect(site.plan(app, { replace: ["from/made"] })).rejects.toThrow("cannot be replaced in one deploy");
    await site.destroy();
    expect(await server.sh("old", "cat /data/file")).toBe("volume");
  });

  it("an image's fingerprint, which rebuilds the instance when the image gets other content", async () => {
    const [one, two] = [await makeImage(server), await makeImage(server)];
    const app =
      (file: string): Define =>
      (stack) =>
        new Container(stack, "follower", { image: new Image(stack, "base", { file }).fingerprint, disposable: true });
    const site = deployer("follow");
    await site.deploy(app(one.file));
    expect(summaryOf((await site.deploy(app(two.file))).plan)).toContain("replace follow/follower data-loss");
    expect((await instanceOn(server, "follower")).config["volatile.base_image"]).toBe(two.fingerprint);
    await site.destroy();
  });

  it("a remote image with its own aliases, their descriptions and an architecture", async () => {
    const [streams, daemon] = await Promise.all([startSimplestreams(server), startImageDaemon(server)]);
    onTestFinished(async () => void (await Promise.all([streams.stop(), daemon.stop()])));
    await streams.publish("tiny/1,tiny/latest,busybox");
    const target = await daemon.publish("small");
    await daemon.server.api("POST", "/1.0/images/aliases", { name: "smaller", target, description: "Theirs" });
    await server.cli("remote", "add", "peer", daemon.url, "--public", "--accept-certificate");
    const remotes = {
      streams: { address: streams.url, protocol: "simplestreams", serverCertificate: streams.certificate },
    } as const;
    const site = new Deployer({ env: server.sandbox.env, remotes }, "aliases");
    const app =
      (first: ImageProps, second: ImageProps = {}): Define =>
      (stack) => {
        new Image(stack, "one", { from: "streams:tiny/1", copyAliases: true, ...first });
        new Image(stack, "two", { from: "peer:small", copyAliases: true, ...second });
      };
    const aliases = async () => {
      const all: any[] = await server.api("GET", "/1.0/images/aliases?recursion=1");
      return all.map(({ name, description }) => `${name} ${description}`.trim()).sort();
    };
    const copied = ["small", "smaller Theirs", "tiny/1", "tiny/latest", "two"];
    const foreign = await server.api("GET", "/1.0/images/aliases/busybox");
    await site.deploy(app({ aliasDescriptions: { one: "Ours" } }));
    expect(await aliases()).toEqual(["busybox", "one Ours", ...copied]);
    expect(await server.api("GET", "/1.0/images/aliases/busybox")).toEqual(foreign);
    await site.deploy(app({ aliasDescriptions: { one: "Changed" } }));
    expect(await aliases()).toContain("one Changed");
    await site.deploy(app({}));
    expect(await aliases()).toEqual(["busybox", "one", ...copied]);

    await expect(site.plan(app({}, { architecture: "arm64" }))).rejects.toThrow("Only on a simplestreams remote");
    const fingerprint = await streams.publish("tiny/1", "riscv64");
    await site.deploy(app({ architecture: "riscv64" }));
    expect((await server.api("GET", "/1.0/images/aliases/one")).target).toBe(fingerprint);
    await site.destroy();
    expect(await aliases()).toEqual(["busybox"]);
  });
});

describeIncus7("what only Incus 7 makes from a file here", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  it("a volume from an ISO image, which is renamed, replaced and left out of a backup", async () => {
    const iso = await fileIn(server, "installer.iso");
    await writeFile(iso, Buffer.alloc(2 ** 20, "one"));
    const app =
      (name: string): Define =>
      (stack) =>
        new Volume(stack, "iso", { pool: "default", iso, name, description: "Setup" });
    const site = deployer("iso");
    await site.deploy(app("first"));
    await site.deploy(app("second"));
    expect(await server.api("GET", `${VOLUMES}/second`)).toMatchObject({
      content_type: "iso",
      description: expect.stringMatching(/^Setup\n/),
    });
    expect((await site.attemptBackup(app("second"), await fileIn(server, "backup"))).plan.changes).toEqual([]);

    await writeFile(iso, Buffer.alloc(2 ** 21, "two"));
    await expect(site.plan(app("second"))).rejects.toThrow("--replace");
    await site.deploy(app("second"), { replace: ["iso/iso"], allowDataLoss: ["iso/iso"] });
    expect((await server.api("GET", `${VOLUMES}/second`)).config.size).toBe(String(2 ** 21));
    await site.destroy();
  });

  it("files in a volume that no instance mounts, which stay as they are once one does", async () => {
    const app =
      (content?: string, isMounted = false): Define =>
      (stack) => {
        const volume = new Volume(stack, "site", { pool: "default" });
        if (content) new VolumeFile(stack, "index", { volume, path: "/www/index.html", content, uid: 33 });
        if (isMounted) new Container(stack, "web", { image: "busybox", mounts: { site: { volume, path: "/srv" } } });
      };
    const site = deployer("files");
    await site.deploy(app("one"));
    const { plan } = await site.deploy(app("two"));
    expect(changedFields(plan, "files/index").content).toMatchObject({ before: "one", after: "two" });
    await site.deploy(app("two", true));
    expect(await server.sh("web", "stat -c %u /srv/www/index.html; cat /srv/www/index.html")).toBe("33\ntwo");
    await site.deploy(app(undefined, true));
    await server.sh("web", "[ ! -e /srv/www/index.html ] && echo theirs >/srv/www/index.html");
    await expect(site.attempt(app("three", true))).rejects.toMatchObject({ name: "ConsentError" });
    await site.destroy();
  });

  it("a bucket from a backup file", async () => {
    await server.cli("config", "set", "core.storage_buckets_address=127.0.0.1:9000");
    const fromBackup = await fileIn(server, "bucket.tar.gz");
    await server.cli("storage", "bucket", "create", "default", "old", "user.note=kept");
    // Incus refuses to import some of the secret keys that it picks itself.
    const key = { role: "admin", "access-key": "access", "secret-key": "secret-key" };
    await server.api("PUT", "/1.0/storage-pools/default/buckets/old/keys/admin", key);
    await server.cli("storage", "bucket", "export", "default", "old", fromBackup);
    await server.cli("storage", "bucket", "delete", "default", "old");
    const site = deployer("bucket");
    await site.deploy(
      (stack) => new StorageBucket(stack, "media", { pool: "default", fromBackup, description: "New" }),
    );
    expect(await server.api("GET", "/1.0/storage-pools/default/buckets/media")).toMatchObject({
      description: "New",
      config: { "user.note": "kept" },
    });
    await site.destroy();
  });
});

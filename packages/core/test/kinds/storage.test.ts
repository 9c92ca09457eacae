import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import {
  Container,
  Image,
  type ImageProps,
  InstanceSnapshot,
  Secret,
  StorageBucket,
  StorageBucketKey,
  Volume,
  VolumeSnapshot,
} from "../../src/index.js";
import { reportOf, resourceOf } from "../synth/support.js";

describe("Image", () => {
  const from = "images:debian/12";

  it("gives one manifest for one meaning", () => {
    const spec = (props: ImageProps) => resourceOf((stack) => new Image(stack, "it", { from, ...props })).spec;
    expect(spec({ aliases: ["b", "it", "a/1", "b"], public: false, type: "container" })).toEqual(
      spec({ aliases: ["a/1", "b"] }),
    );
  });

  it("names a file by its content, not by its path", () => {
    const file = new URL(import.meta.url);
    const asset = createHash("sha256").update(readFileSync(file)).digest("hex");
    expect(resourceOf((stack) => new Image(stack, "it", { file })).spec.source).toEqual({ asset });
  });

  it("takes a snapshot as a construct or by name", () => {
    const byName = resourceOf((stack) => new Image(stack, "it", { instance: "db/clean" }));
    const byConstruct = resourceOf(
      (stack) => new Image(stack, "it", { instance: new InstanceSnapshot(stack, "clean", { instance: "db" }) }),
    );
    expect([byName.spec.source, byConstruct]).toEqual([{ instance: "db", snapshot: "clean" }, byName]);
  });

  it.each<[ImageProps, string]>([
    [{}, "exactly one of"],
    [{ from, instance: "db" }, "exactly one of"],
    [{ from: "debian/12" }, "must start with a remote"],
    [{ from: "https://example.com/image" }, "must start with a remote"],
    [{ file: "no/such/file" }, "Cannot read"],
    [{ from, rootfs: "disk" }, "needs `file`"],
    [{ instance: "db", autoUpdate: true }, "Only an image from a remote"],
    [{ instance: "db", type: "virtual-machine" }, "only with `from` or `rootfs`"],
    [{ from, name: "0123456789ab" }, "not look like a fingerprint"],
    [{ from, aliases: ["a:b"] }, 'alias "a:b"'],
    [{ from, aliases: ["a/../b"] }, 'alias "a/../b"'],
    [{ from, properties: { description: "x" } }, "image's `description`"],
  ])("refuses %j", (props, message) => {
    expect(reportOf((stack) => new Image(stack, "it", props))).toEqual([expect.stringContaining(message)]);
  });
});

describe("snapshots", () => {
  it("are in the project and pool of their parent", () => {
    const volume = resourceOf(
      (stack) =>
        new VolumeSnapshot(stack, "it", { volume: new Volume(stack, "data", { pool: "fast", project: "lab" }) }),
    );
    expect(volume).toMatchObject({ project: "lab", pool: "fast", parent: "data" });
    const instance = resourceOf(
      (stack) => new InstanceSnapshot(stack, "it", { instance: new Container(stack, "db", { project: "lab" }) }),
    );
    expect(instance).toMatchObject({ project: "lab", parent: "db" });
  });

  it("refuse a name that the server could not find again, and a volume without its pool", () => {
    expect(
      reportOf((stack) => {
        new InstanceSnapshot(stack, "50%", { instance: "db" });
        new VolumeSnapshot(stack, "it", { volume: "data" as never });
      }).sort(),
    ).toEqual([expect.stringContaining('The name "50%"'), expect.stringContaining("Volume.fromName")]);
  });
});

describe("buckets", () => {
  const bucket = StorageBucket.fromName("default", "media");

  it("are retained, and have names that S3 allows", () => {
    const { lifecycle } = resourceOf((stack) => new StorageBucket(stack, "it", { name: "media", pool: "default" }));
    expect(lifecycle).toEqual({ removalPolicy: "retain" });
    expect(reportOf((stack) => new StorageBucket(stack, "Media", { pool: "default" }))).toHaveLength(1);
  });

  it("take a secret key only as a secret", () => {
    const report = (secretKey: string) => reportOf((stack) => new StorageBucketKey(stack, "it", { bucket, secretKey }));
    expect(report(Secret.fromEnv("KEY"))).toEqual([]);
    expect(report("hunter2")).toEqual([expect.stringContaining("Secret.fromEnv")]);
    expect(report("hunter2").join()).not.toContain("hunter2");
  });
});

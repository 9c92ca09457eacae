import {
  Container,
  Image,
  Output,
  Profile,
  Project,
  Secret,
  StorageBucket,
  StorageBucketKey,
  VirtualMachine,
} from "@lxdcdk/core";
import { describe, expect, it } from "vitest";
import { type Define, expectSuccess } from "./support/deployer.js";
import { advertising, pretending, refusal, reply } from "./support/pretending.js";
import type { Fault } from "./support/proxy.js";
import { cleaningUp } from "./support/servers.js";

const CANARY = "canary-secret-key";

// The shapes of requests and replies are those of the API types of LXD 6.9 and Incus 7.3.
cleaningUp.describeServers("requests for what cannot run here", (server) => {
  const { rig, pretend, calls } = pretending(server, { S3_SECRET: CANARY });
  /** The first request that a deploy makes for an instance or an image. */
  async function firstCall(define: Define, ...extensions: string[]): Promise<[string, any] | undefined> {
    pretend(extensions, (call) => (call.startsWith("POST") ? refusal(500, "held back") : undefined));
    await rig.deployer.attempt(define);
    return calls()[0];
  }

  it("asks for a virtual machine, and for an image of that type", async () => {
    const stream = { type: "image", protocol: "simplestreams", mode: "pull", alias: "debian/12" };
    const machine: Define = (stack) => new VirtualMachine(stack, "vm", { image: "images:debian/12" });
    await expect(rig.deployer.plan(machine)).rejects.toThrow("no qemu driver");
    expect(await firstCall(machine)).toMatchObject([
      "POST /1.0/instances?project=default",
      { name: "vm", type: "virtual-machine", profiles: ["default"], source: stream },
    ]);
    expect(
      await firstCall((stack) => new Image(stack, "base", { from: "images:debian/12", type: "virtual-machine" })),
    ).toMatchObject(["POST /1.0/images?project=default", { source: { ...stream, image_type: "virtual-machine" } }]);
  });

  it("sends a virtual machine's disk as the part that the server expects", async () => {
    const { imageFile } = server.sandbox;
    const [, body] =
      (await firstCall(
        (stack) => new Image(stack, "vm", { file: imageFile, rootfs: imageFile, type: "virtual-machine" }),
      )) ?? [];
    const parts = [...body.toString("latin1").matchAll(/Content-Disposition: form-data; name="(.*?)"/g)];
    expect(parts.map(([, name]) => name)).toEqual(["metadata", "rootfs.img"]);
  });

  it("names an OCI image in full, on a server that can run one", async () => {
    const define: Define = (stack) => new Container(stack, "web", { image: "oci:library/nginx:1.27" });
    rig.proxy.hook = advertising({ without: ["instance_oci"] });
    await expect(rig.deployer.plan(define)).rejects.toThrow("instance_oci");
    expect((await firstCall(define, "instance_oci"))?.[1].source).toMatchObject({
      protocol: "oci",
      server: "https://registry.invalid",
      alias: "library/nginx:1.27",
    });
  });

  it("sends with a copy what describes the original's disk, and nothing that identifies the original", async () => {
    const original: Define = (stack) => new Container(stack, "db", { image: "busybox", stopTimeout: 1 });
    await rig.deployer.deploy(original);
    const { config } = await server.api("GET", "/1.0/instances/db");
    const copy: Define = (stack) => [original(stack), new Container(stack, "twin", { copyOf: "db" })];
    const sent = Object.entries((await firstCall(copy))?.[1].config).filter(([key]) => !key.startsWith("user."));
    const images = Object.keys(config).filter((key) => key.startsWith("image."));
    const keys = [...images, "volatile.base_image", "volatile.last_state.idmap"];
    expect(sent.sort()).toEqual(keys.map((key) => [key, config[key]]).sort());
  });

  if (server.flavor === "incus") {
    it("makes a root disk with initial values, and creates it again for others", async () => {
      // Without this extension Incus stands for LXD 5.21, where nothing else makes a new instance be read back.
      rig.proxy.hook = ({ url }) =>
        url !== "/1.0"
          ? undefined
          : {
              rewrite({ body: { metadata } }) {
                metadata.api_extensions = metadata.api_extensions.filter((name: string) => name !== "instance_oci");
              },
            };
      const app =
        (expiry: string): Define =>
        (stack) => {
          const root = (value: string) => ({
            type: "disk",
            path: "/",
            pool: "default",
            "initial.snapshots.expiry": value,
          });
          const common = { image: "busybox", stopTimeout: 1 };
          const base = new Profile(stack, "base", { devices: { root: root("1d") } });
          new Container(stack, "heir", { ...common, profiles: [base] });
          new Container(stack, "web", { ...common, devices: { root: root(expiry) } });
        };
      await rig.deployer.deploy(app("1d"));
      await rig.deployer.deploy(app("2d"), { replace: ["s/web"], allowDataLoss: ["s/web"] });
      const { config } = await server.api("GET", "/1.0/storage-pools/default/volumes/container/web");
      expect(config["snapshots.expiry"]).toBe("2d");
    });
  }

  it('knows "ubuntu:" on LXD, and says what to use on Incus', async () => {
    const call = firstCall((stack) => new Container(stack, "web", { image: "ubuntu:24.04" }));
    if (server.flavor === "incus") await expect(call).rejects.toThrow('Use "images:ubuntu/24.04"');
    else
      expect((await call)?.[1].source).toMatchObject({
        server: "https://cloud-images.ubuntu.com/releases/",
        alias: "24.04",
      });
  });

  describe("buckets", () => {
    const BUCKETS = "/1.0/storage-pools/default/buckets";
    const KEYS = `${BUCKETS}/media/keys`;
    const app =
      (role: "admin" | "read-only"): Define =>
      (stack) => {
        const bucket = new StorageBucket(stack, "media", { pool: "default", size: "1GiB", removalPolicy: "delete" });
        const key = new StorageBucketKey(stack, "app", { bucket, role, secretKey: Secret.fromEnv("S3_SECRET") });
        new Output(stack, "login", { value: `${key.accessKey} ${bucket.url}` });
      };

    it("are created with their keys, compared, updated and deleted", async () => {
      // Each read shows the body that was last sent, with what the server adds.
      let bucket: object | undefined;
      let key: object | undefined;
      const admin = { name: "admin", role: "admin", "access-key": "A", "secret-key": "B" };
      const answer = (call: string, body: any): Fault | undefined => {
        if (call === `POST ${BUCKETS}` || call === `PUT ${BUCKETS}/media`)
          bucket = { ...body, name: "media", project: "default", s3_url: "https://s3/media" };
        if (call === `POST ${KEYS}` || call === `PUT ${KEYS}/app`)
          key = { "access-key": "GIVEN", ...body, name: "app" };
        if (call === `GET ${BUCKETS}`) return reply(bucket ? [bucket] : []);
        if (call === `GET ${KEYS}`) return reply(key ? [admin, key] : [admin]);
        const one = { [`GET ${BUCKETS}/media`]: bucket, [`GET ${KEYS}/app`]: key };
        if (call in one) return one[call] ? reply(one[call]) : refusal(404, "not found");
        return undefined;
      };
      pretend(["storage_buckets"], answer);
      const created = await rig.deployer.deploy(app("read-only"));
      expect(calls().filter(([call]) => call.startsWith("POST"))).toMatchObject([
        [`POST ${BUCKETS}?project=default`, { name: "media", config: { size: "1GiB" } }],
        [`POST ${KEYS}?project=default`, { name: "app", role: "read-only", "secret-key": CANARY }],
      ]);
      expect(created.outputs).toMatchObject([{ value: "GIVEN https://s3/media" }]);
      expect(
        JSON.stringify([created, bucket, await rig.deployer.plan(app("admin"), { showMasked: true })]),
      ).not.toContain(CANARY);

      pretend(["storage_buckets"], answer);
      await rig.deployer.deploy(app("admin"));
      expect(calls()).toContainEqual([
        `PUT ${KEYS}/app?project=default`,
        expect.objectContaining({ role: "admin", "access-key": "GIVEN", "secret-key": CANARY }),
      ]);

      pretend(["storage_buckets"], answer);
      await expect(rig.deployer.attempt(() => {})).rejects.toMatchObject({ name: "ConsentError" });
      pretend(["storage_buckets"], (call, body) =>
        call === `POST ${BUCKETS}` ? refusal(400, "No") : answer(call, body),
      );
      const replaced = await rig.deployer.attempt(app("admin"), { replace: ["s/media"], allowDataLoss: ["s/media"] });
      expect(replaced.outcomes[0]?.reason).toContain("the old one was left as it is");
      expect(calls().filter(([call]) => call.startsWith("DELETE"))).toEqual([]);

      pretend(["storage_buckets"], answer);
      expectSuccess(await rig.deployer.attempt(() => {}, { allowDataLoss: ["s/media"] }));
      expect(calls()).toEqual([[`DELETE ${BUCKETS}/media?project=default`, undefined]]);
    });

    it("are no obstacle where a pool refuses to list them", async () => {
      pretend(["storage_buckets"], () => refusal(400, 'Storage pool driver "dir" does not support buckets'));
      await rig.deployer.deploy((stack) => new Project(stack, "lab"));
    });
  });
});

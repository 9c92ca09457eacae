import {
  Container,
  Network,
  NetworkAcl,
  NetworkAddressSet,
  Output,
  Profile,
  Secret,
  StorageBucket,
  StorageBucketKey,
  Volume,
} from "@lxdcdk/core";
import { expect, it } from "vitest";
import { conforms } from "./support/conformance.js";
import { type Define, Deployer } from "./support/deployer.js";
import { importAndAdopt } from "./support/importing.js";
import { describeIncus7 } from "./support/servers.js";

const BUCKETS = "/1.0/storage-pools/default/buckets";

describeIncus7("what only Incus 7 has here", (server) => {
  const deployer = (name: string) => new Deployer({ env: { ...server.sandbox.env, S3_SECRET: "canary-secret" } }, name);

  conforms(server, "an address set", {
    declare: (stack, edited) =>
      new NetworkAddressSet(stack, "office", { addresses: edited ? ["192.0.2.0/24", "2001:db8::1"] : ["192.0.2.1"] }),
    url: "/1.0/network-address-sets/office",
    created: { addresses: ["192.0.2.1"] },
    edited: { addresses: ["192.0.2.0/24", "2001:db8::1"] },
    drift: { addresses: ["198.51.100.1"] },
    byHand: ["/1.0/network-address-sets", { name: "office" }],
  });

  conforms(server, "a bucket", {
    declare: (stack, edited) =>
      new StorageBucket(stack, "media", {
        pool: "default",
        removalPolicy: "delete",
        description: edited ? "two" : "one",
      }),
    url: `${BUCKETS}/media`,
    created: { description: "one" },
    edited: { description: "two" },
    byHand: [BUCKETS, { name: "media" }],
  });

  conforms(server, "a bucket key", {
    needs: (stack) => new StorageBucket(stack, "keyed", { pool: "default" }),
    declare: (stack, edited) =>
      new StorageBucketKey(stack, "app", {
        bucket: StorageBucket.fromName("default", "keyed"),
        role: edited ? "admin" : "read-only",
      }),
    url: `${BUCKETS}/keyed/keys/app`,
    created: { role: "read-only", "secret-key": expect.stringMatching(/^[\da-f]{40}$/) },
    edited: { role: "admin" },
    byHand: [`${BUCKETS}/keyed/keys`, { name: "app", role: "admin", "secret-key": "a".repeat(40) }],
  });

  it("serves a bucket to the declared key, and empties it only under --replace", async () => {
    await server.api("PATCH", "/1.0", { config: { "core.storage_buckets_address": "127.0.0.1:9000" } });
    const app: Define = (stack) => {
      const bucket = new StorageBucket(stack, "files", { pool: "default" });
      const key = new StorageBucketKey(stack, "app", { bucket, role: "admin", secretKey: Secret.fromEnv("S3_SECRET") });
      new Output(stack, "login", { value: { url: bucket.url, key: key.accessKey } });
    };
    const s3 = async ({ url, key }: any, ...args: string[]) => {
      const signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", `${key}:canary-secret`];
      const unsignedBody = ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"];
      return server.sandbox.run([
        "curl",
        "--silent",
        "--insecure",
        "--noproxy",
        "*",
        ...signed,
        ...unsignedBody,
        ...args,
        `${url}/note`,
      ]);
    };
    const site = deployer("s3");
    const first = await site.deploy(app);
    expect(JSON.stringify(first)).not.toContain("canary-secret");
    await s3(first.outputs[0]?.value, "--request", "PUT", "--data", "stored");
    expect(await s3(first.outputs[0]?.value)).toBe("stored");

    const second = await site.deploy(app, { replace: ["s3/files"], allowDataLoss: ["s3/files"] });
    expect(await s3(second.outputs[0]?.value)).toContain("NoSuchKey");
    await site.destroy();
    await server.api("PATCH", "/1.0", { config: { "core.storage_buckets_address": "" } });
  });

  it("lets traffic through an ACL by an address set, and follows an edit to the set", async () => {
    const app =
      (allowed: string): Define =>
      (stack) => {
        const set = new NetworkAddressSet(stack, "allowed", { addresses: [allowed] });
        const acl = new NetworkAcl(stack, "gate", { ingress: [{ action: "allow", source: set }] });
        const network = new Network(stack, "gatedbr", { ipv4: { address: "10.77.0.1/24" }, ipv6: "none", acls: [acl] });
        const nics = { eth0: { network, ipv4Address: "10.77.0.2" } };
        new Container(stack, "gated", { image: "busybox", nics, waitFor: { ipv4: true } });
      };
    const ping = () => server.sandbox.run(["busybox", "ping", "-c1", "-W2", "10.77.0.2"]);
    const site = deployer("sets");
    await site.deploy(app("192.0.2.1"));
    await expect(ping()).rejects.toThrow();
    await site.deploy(app("10.77.0.1"));
    expect(await ping()).toContain("1 packets received");
    await site.destroy();
  });

  it("imports buckets and address sets", async () => {
    await server.api("POST", BUCKETS, { name: "found" });
    await server.api("POST", "/1.0/network-address-sets", { name: "found", addresses: ["192.0.2.1"] });
    const { source } = await importAndAdopt(server);
    expect(source).toMatch(
      /new StorageBucket\(.*new NetworkAddressSet\(|new NetworkAddressSet\(.*new StorageBucket\(/s,
    );
  });

  it.each<[string, Define, string, object]>([
    [
      "a name",
      (s) => new Volume(s, "data_", { pool: "default" }),
      "storage-pools/default/volumes/custom",
      { name: "data_" },
    ],
    [
      "a device",
      (s) => new Profile(s, "p", { devices: { _x: { type: "none" } } }),
      "profiles",
      { name: "p", devices: { _x: { type: "none" } } },
    ],
    [
      "a size",
      (s) => new Profile(s, "p", { config: { "user.a": "a".repeat(2 ** 20) } }),
      "profiles",
      { name: "p", config: { "user.a": "a".repeat(2 ** 20) } },
    ],
  ])("refuses in the plan %s that the server refuses", async (_what, define, collection, body) => {
    await expect(deployer("refused").plan(define)).rejects.toThrow(/Incus 7/);
    await expect(server.api("POST", `/1.0/${collection}`, body)).rejects.toThrow(/alphanumeric|too large|EPIPE/);
  });

  it("takes the words that some typed keys have", async () => {
    await deployer("words").deploy((stack) => {
      const nics = { eth0: { nictype: "bridged", parent: "lxdbr0", vlan: "none" as const } };
      new Profile(stack, "words", { config: { "boot.autostart": "last-state" }, nics });
    });
  });
});

import { X509Certificate } from "node:crypto";
import { ClusterGroup, Container, Project, Secret, ServerConfig, TrustedCertificate, Volume } from "@lxdcdk/core";
import { afterEach, beforeAll, describe, expect, it } from "vitest";
import { type Certificate, makeCertificate, trust } from "./rigs/https.js";
import { conforms } from "./support/conformance.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { describeServers } from "./support/servers.js";

describeServers("conformance of a server's own kinds", (server) => {
  const deployerOf = (name = "host") => new Deployer({ env: server.sandbox.env }, name);
  const settings = async () => (await server.api("GET", "/1.0")).config;
  const set = (config: object) => server.api("PATCH", "/1.0", { config });
  const keys =
    (...sets: Record<string, string | number | boolean>[]): Define =>
    (stack) =>
      sets.map((config, index) => new ServerConfig(stack, `set${index}`, { config }));
  afterEach(() => deployerOf().destroy());

  describe("trust", () => {
    let client: Certificate;
    beforeAll(async () => {
      client = await makeCertificate(server);
    });

    conforms(server, "a trusted certificate", {
      needs: (stack) => ["a", "b"].map((name) => new Project(stack, name)),
      declare: (stack, edited) =>
        new TrustedCertificate(stack, "ci", { certificate: client.cert, projects: edited ? ["b", "a"] : ["a"] }),
      get url() {
        return `/1.0/certificates/${client.fingerprint}`;
      },
      created: { name: "ci", type: "client", restricted: true, projects: ["a"] },
      edited: { restricted: true, projects: expect.arrayContaining(["a", "b"]) },
      drift: { restricted: false },
      byHand: () => trust(server, client),
    });

    it("puts a renewed certificate in the place of the old one", async () => {
      const renewed = await makeCertificate(server);
      for (const { cert } of [client, renewed]) {
        await deployerOf().deploy(
          (stack) => new TrustedCertificate(stack, "ci", { certificate: cert, type: "metrics" }),
        );
      }
      const [only, ...others] = await server.api("GET", "/1.0/certificates?recursion=1");
      expect([only, others]).toMatchObject([{ name: "ci", type: "metrics", fingerprint: renewed.fingerprint }, []]);
      expect(new X509Certificate(only.certificate).raw).toEqual(new X509Certificate(renewed.cert).raw);
    });
  });

  describe("server config", () => {
    it("sets, updates and repairs its keys, leaves others alone, and puts back what it found", async () => {
      await set({ "user.found": "first", "user.foreign": "1" });
      await deployerOf().deploy(keys({ "user.found": "second", "user.new": "1" }, { "images.remote_cache_expiry": 3 }));
      const edited = keys({ "user.found": "third" }, { "images.remote_cache_expiry": 3 });
      await set({ "user.foreign": "2" });
      expect(summaryOf((await deployerOf().deploy(edited)).plan)).toEqual(["update host/set0 none"]);

      await set({ "user.found": "by hand" });
      expect((await deployerOf().deploy(edited)).plan.changes).toMatchObject([{ fields: [{ cause: "drift" }] }]);
      expect(await settings()).toEqual({
        "user.found": "third",
        "user.foreign": "2",
        "images.remote_cache_expiry": "3",
      });
      await deployerOf().destroy();
      expect(await settings()).toEqual({ "user.found": "first", "user.foreign": "2" });
    });

    it("sees no change in a default value, or in one that the server respells", async () => {
      const define = keys({ "images.auto_update_interval": 6, "images.auto_update_cached": 0 });
      await deployerOf().deploy(define);
      await set({ "images.auto_update_interval": "7" });
      expect((await deployerOf().deploy(define)).plan.changes).toMatchObject([
        { fields: [{ before: "7", after: "6" }] },
      ]);
      // Only Incus 7 stores a default.
      expect((await settings())["images.auto_update_interval"] ?? "6").toBe("6");
      await deployerOf().destroy();
      expect(await settings()).not.toHaveProperty(["images.auto_update_cached"]);
    });

    it("refuses a key that has an owner, and hands one over with its first value", async () => {
      await set({ "user.moved": "first" });
      await expect(deployerOf().plan(keys({ "user.moved": 1 }, { "user.moved": 2 }))).rejects.toThrow(/also belongs/);
      await deployerOf().deploy(keys({ "user.moved": 1 }, {}));
      await expect(deployerOf("other").plan(keys({ "user.moved": 1 }))).rejects.toThrow("also belongs to host/set0");
      await deployerOf().deploy(keys({}, { "user.moved": 1 }));
      await deployerOf().deploy((stack) => new ServerConfig(stack, "renamed", { config: { "user.moved": 2 } }));
      await deployerOf().destroy();
      expect(await settings()).toMatchObject({ "user.moved": "first" });
    });

    it("keeps the other keys when the server refuses one", async () => {
      const hidden = server.flavor === "lxd" && { "core.trust_password": "open sesame" };
      await set({ "core.https_address": "127.0.0.1:8443", ...hidden });
      const before = await settings();
      expect((await deployerOf().attempt(keys({ "backups.compression_algorithm": "nonsense" }))).ok).toBe(false);
      await deployerOf().deploy(keys({ "user.fine": 1 }));
      expect(await settings()).toEqual({ ...before, "user.fine": "1" });
    });

    // Incus hides no key.
    if (server.flavor === "lxd") {
      it("sends a hidden value once, and again when it is replaced", async () => {
        const define = keys({ "core.trust_password": Secret.fromEnv("PASSWORD") });
        const query = ["lxd", "sql", "global", "SELECT value FROM config WHERE key = 'core.trust_password'"];
        const deploy = async (PASSWORD: string, replace?: string[]) => {
          await new Deployer({ env: { ...server.sandbox.env, PASSWORD } }, "host").deploy(define, { replace });
          return server.sandbox.run(["env", `LXD_SOCKET=${server.sandbox.socket}`, ...query]);
        };
        const first = await deploy("first");
        expect(await deploy("first")).toBe(first);
        expect(await deploy("second", ["host/set0"])).not.toBe(first);
      });
    }

    it("is set after the volume that it names, and unset before that goes", async () => {
      await deployerOf().deploy((stack) => {
        new ServerConfig(stack, "a", { config: { "storage.backups_volume": "default/backups" } });
        new Volume(stack, "backups", { pool: "default" });
      });
      await deployerOf().destroy();
      expect(await settings()).not.toHaveProperty(["storage.backups_volume"]);
    });
  });

  it("has no cluster groups on a server that stands alone", async () => {
    await expect(deployerOf().plan((stack) => new ClusterGroup(stack, "gpu"))).rejects.toThrow("needs a cluster");
  });

  describe("on a cluster of one", () => {
    beforeAll(async () => {
      await set({ "core.https_address": "127.0.0.1:8443" });
      await server.api("PUT", "/1.0/cluster", { server_name: "m1", enabled: true });
    });

    conforms(server, "a cluster group", {
      declare: (stack, edited) =>
        new ClusterGroup(stack, "gpu", { members: edited ? ["m1"] : [], description: "fast" }),
      url: "/1.0/cluster/groups/gpu",
      created: { description: "fast", members: [] },
      edited: { members: ["m1"] },
      drift: { members: [] },
      byHand: ["/1.0/cluster/groups", { name: "gpu" }],
    });

    it("makes a group before the instance that targets it", async () => {
      await deployerOf().deploy((stack) => {
        new Container(stack, "a", { target: "@gpu" });
        new ClusterGroup(stack, "gpu", { members: ["m1"] });
      });
      expect(await server.api("GET", "/1.0/instances/a")).toMatchObject({ location: "m1" });
    });

    it("refuses an unknown member, and one that would be in no group", async () => {
      const plan = (name: string, members: string[]) =>
        deployerOf().plan((stack) => new ClusterGroup(stack, name, { members }));
      await expect(plan("gpu", ["m9"])).rejects.toThrow('no member "m9"');
      await expect(plan("default", [])).rejects.toThrow('Member "m1" would be in no group');
    });

    it("sets a member's own key only on a named member", async () => {
      const config = { "core.bgp_routerid": "192.0.2.1" };
      await expect(deployerOf().plan(keys(config))).rejects.toThrow("Each cluster member has this key for itself");
      await deployerOf().deploy((stack) => new ServerConfig(stack, "bgp", { config, target: "m1" }));
      expect(await settings()).toMatchObject(config);
    });
  });
});

import {
  AuthGroup,
  AuthIdentity,
  Container,
  IdentityProviderGroup,
  Image,
  Output,
  Profile,
  Project,
  Secret,
  StorageBucket,
  StorageBucketKey,
  VirtualMachine,
} from "@lxdcdk/core";
import { afterEach, beforeAll, describe, expect, it } from "vitest";
import { makeCertificate } from "./rigs/https.js";
import { type Define, Deployer, expectSuccess } from "./support/deployer.js";
import { type Fault, type FaultProxy, startProxy } from "./support/proxy.js";
import { describeServers } from "./support/servers.js";

const CANARY = "canary-secret-key";
/** What these daemons cannot do. Such requests are recorded, and never reach them. */
const HELD_BACK = /^\/1\.0\/(auth\/|storage-pools\/\w+\/buckets|instances\?(?!.*recursion)|images\?(?!.*recursion))/;

function reply(metadata: unknown): Fault {
  return { reply: { status: 200, body: { type: "sync", status: "Success", status_code: 200, metadata } } };
}

function refusal(status: number, error: string): Fault {
  return { reply: { status, body: { type: "error", error, error_code: status } } };
}

// The shapes of requests and replies are those of the API types of LXD 6.9 and Incus 7.3.
describeServers("requests for what cannot run here", (server) => {
  let proxy: FaultProxy;
  let deployer: Deployer;
  beforeAll(async () => {
    proxy = await startProxy(server.sandbox);
    const remotes = { oci: { address: "https://registry.invalid", protocol: "oci" } };
    deployer = new Deployer({ env: { ...proxy.env, S3_SECRET: CANARY }, remotes }, "s");
    return () => proxy.close();
  });
  afterEach(async () => {
    proxy.reset();
    await new Deployer({ env: server.sandbox.env }, "s").destroy();
  });

  /** Adds extensions and qemu to the daemon's greeting, and answers for it with `answer`, or with an empty list. */
  function pretend(
    extensions: string[],
    answer: (call: string, body: any) => Fault | undefined = () => undefined,
    version?: string,
  ): void {
    proxy.reset();
    proxy.hook = ({ method, url, body, isWrite }) => {
      if (HELD_BACK.test(url)) return answer(`${method} ${url.split("?")[0]}`, body) ?? reply(isWrite ? null : []);
      if (url !== "/1.0") return undefined;
      return {
        rewrite({ body: { metadata } }) {
          metadata.api_extensions.push(...extensions);
          metadata.environment.driver = "lxc | qemu";
          if (version) metadata.environment.server_version = version;
        },
      };
    };
  }
  const calls = (): [string, any][] =>
    proxy.writes.filter(({ url }) => HELD_BACK.test(url)).map(({ method, url, body }) => [`${method} ${url}`, body]);
  /** The first request that a deploy makes for an instance or an image. */
  async function firstCall(define: Define, ...extensions: string[]): Promise<[string, any] | undefined> {
    pretend(extensions, (call) => (call.startsWith("POST") ? refusal(500, "held back") : undefined));
    await deployer.attempt(define);
    return calls()[0];
  }

  it("asks for a virtual machine, and for an image of that type", async () => {
    const stream = { type: "image", protocol: "simplestreams", mode: "pull", alias: "debian/12" };
    const machine: Define = (stack) => new VirtualMachine(stack, "vm", { image: "images:debian/12" });
    await expect(deployer.plan(machine)).rejects.toThrow("no qemu driver");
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
    await expect(deployer.plan(define)).rejects.toThrow("instance_oci");
    expect((await firstCall(define, "instance_oci"))?.[1].source).toMatchObject({
      protocol: "oci",
      server: "https://registry.invalid",
      alias: "library/nginx:1.27",
    });
  });

  it("sends with a copy what describes the original's disk, and nothing that identifies the original", async () => {
    const original: Define = (stack) => new Container(stack, "db", { image: "busybox", stopTimeout: 1 });
    await deployer.deploy(original);
    const { config } = await server.api("GET", "/1.0/instances/db");
    const copy: Define = (stack) => [original(stack), new Container(stack, "twin", { copyOf: "db" })];
    const sent = Object.entries((await firstCall(copy))?.[1].config).filter(([key]) => !key.startsWith("user."));
    const images = Object.keys(config).filter((key) => key.startsWith("image."));
    const keys = [...images, "volatile.base_image", "volatile.last_state.idmap"];
    expect(sent.sort()).toEqual(keys.map((key) => [key, config[key]]).sort());
  });

  if (server.flavor === "incus") {
    it("makes a root disk with initial values, and makes it anew for others", async () => {
      // Without this extension Incus stands for LXD 5.21, where nothing else makes a new instance be read back.
      proxy.hook = ({ url }) =>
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
      await deployer.deploy(app("1d"));
      await deployer.deploy(app("2d"), { replace: ["s/web"], allowDataLoss: ["s/web"] });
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
          bucket = { ...body, name: "media", s3_url: "https://s3/media" };
        if (call === `POST ${KEYS}` || call === `PUT ${KEYS}/app`)
          key = { "access-key": "GIVEN", ...body, name: "app" };
        if (call === `GET ${BUCKETS}`) return reply(bucket ? [bucket] : []);
        if (call === `GET ${KEYS}`) return reply(key ? [admin, key] : [admin]);
        const one = { [`GET ${BUCKETS}/media`]: bucket, [`GET ${KEYS}/app`]: key };
        if (call in one) return one[call] ? reply(one[call]) : refusal(404, "not found");
        return undefined;
      };
      pretend(["storage_buckets"], answer);
      const created = await deployer.deploy(app("read-only"));
      expect(calls().filter(([call]) => call.startsWith("POST"))).toMatchObject([
        [`POST ${BUCKETS}?project=default`, { name: "media", config: { size: "1GiB" } }],
        [`POST ${KEYS}?project=default`, { name: "app", role: "read-only", "secret-key": CANARY }],
      ]);
      expect(created.outputs).toMatchObject([{ value: "GIVEN https://s3/media" }]);
      expect(JSON.stringify([created, bucket, await deployer.plan(app("admin"), { showMasked: true })])).not.toContain(
        CANARY,
      );

      pretend(["storage_buckets"], answer);
      await deployer.deploy(app("admin"));
      expect(calls()).toContainEqual([
        `PUT ${KEYS}/app?project=default`,
        expect.objectContaining({ role: "admin", "access-key": "GIVEN", "secret-key": CANARY }),
      ]);

      pretend(["storage_buckets"], answer);
      await expect(deployer.attempt(() => {})).rejects.toMatchObject({ name: "ConsentError" });
      expectSuccess(await deployer.attempt(() => {}, { allowDataLoss: ["s/media"] }));
      expect(calls()).toEqual([[`DELETE ${BUCKETS}/media?project=default`, undefined]]);
    });

    it("are no obstacle where a pool refuses to list them", async () => {
      pretend(["storage_buckets"], () => refusal(400, 'Storage pool driver "dir" does not support buckets'));
      await deployer.deploy((stack) => new Project(stack, "lab"));
    });
  });

  describe("access management", () => {
    const AUTH = "/1.0/auth";
    const EXTENSIONS = ["access_management", "access_management_tls", "auth_bearer"];
    /** Lists and shows these, by their paths. */
    const showing = (entities: Record<string, object>) => (call: string) => {
      const [method, path = ""] = call.split(" ");
      if (method !== "GET") return undefined;
      if (entities[path]) return reply(entities[path]);
      if (!/\/(groups|identities|identity-provider-groups)$/.test(path)) return refusal(404, "not found");
      return reply(Object.entries(entities).flatMap(([key, entity]) => (key.startsWith(`${path}/`) ? [entity] : [])));
    };

    it("names the extension that a server lacks", async () => {
      await expect(deployer.plan((stack) => new AuthGroup(stack, "ops"))).rejects.toThrow("access_management");
      pretend(["access_management"]);
      await expect(deployer.plan((stack) => new AuthIdentity(stack, "bot", { method: "bearer" }))).rejects.toThrow(
        "auth_bearer",
      );
    });

    it("creates groups before their members, compares them as sets, and deletes them last", async () => {
      const { cert, fingerprint } = await makeCertificate(server);
      const define: Define = (stack) => {
        new AuthIdentity(stack, "ci", { certificate: cert, groups: ["ops"] });
        new AuthIdentity(stack, "bot", { method: "bearer", groups: ["ops"] });
        new IdentityProviderGroup(stack, "staff", { groups: ["ops"] });
        const profile = { type: "profile", url: "/1.0/profiles/default" };
        new AuthGroup(stack, "ops", {
          permissions: [{ entitlement: "viewer" }, { entitlement: "can_edit", on: profile }],
        });
      };
      const viewer = { entity_type: "server", url: "/1.0", entitlement: "viewer" };
      const editor = { entity_type: "profile", url: "/1.0/profiles/default", entitlement: "can_edit" };
      const groups = ["ops"];
      const made: Record<string, object> = {
        [`${AUTH}/groups/ops`]: {
          name: "ops",
          permissions: [viewer, { ...editor, url: `${editor.url}?project=default` }],
        },
        [`${AUTH}/identity-provider-groups/staff`]: { name: "staff", groups },
        [`${AUTH}/identities/bearer/bot`]: {
          authentication_method: "bearer",
          type: "Client token bearer",
          name: "bot",
          groups,
        },
        [`${AUTH}/identities/tls/ci`]: {
          ...{ authentication_method: "tls", type: "Client certificate", id: fingerprint },
          ...{ name: "ci", groups, tls_certificate: cert },
        },
      };
      const shown: Record<string, object> = {};
      pretend(EXTENSIONS, (call, body) => {
        const path = `${call.replace("POST ", "")}/${body?.name}`;
        if (made[path]) shown[path] = made[path];
        return showing(shown)(call);
      });
      await deployer.deploy(define);
      expect(calls()[0]).toMatchObject([`POST ${AUTH}/groups`, { name: "ops", permissions: [editor, viewer] }]);
      expect(Object.fromEntries(calls().slice(1))).toEqual({
        [`POST ${AUTH}/identities/tls`]: { name: "ci", groups, certificate: cert },
        [`POST ${AUTH}/identities/bearer`]: { name: "bot", groups, type: "Client token bearer" },
        [`POST ${AUTH}/identity-provider-groups`]: expect.objectContaining({ name: "staff", groups }),
      });

      const drifted = { ...made[`${AUTH}/identities/tls/ci`], groups: ["admins", "ops"] };
      pretend(EXTENSIONS, showing({ ...made, [`${AUTH}/identities/tls/ci`]: drifted }));
      expectSuccess(await deployer.attempt(define));
      expect(calls()).toMatchObject([[`PUT ${AUTH}/identities/tls/ci`, { groups, tls_certificate: cert }]]);

      pretend(EXTENSIONS, showing(made));
      expectSuccess(await deployer.attempt(() => {}));
      const deleted = calls().map(([call]) => call.replace("DELETE ", ""));
      expect([deleted.toSorted(), deleted.at(-1)]).toEqual([Object.keys(made).sort(), `${AUTH}/groups/ops`]);
    });

    it('makes the group "admins" where an upgraded server lacks it, and knows that LXD 6.7 never changes it', async () => {
      const app =
        (entitlement: string): Define =>
        (stack) =>
          new AuthGroup(stack, "admins", { permissions: [{ entitlement }] });
      const shown: Record<string, object> = {};
      const answer = (call: string, body: any): Fault | undefined => {
        if (call === `POST ${AUTH}/groups`) shown[`${AUTH}/groups/admins`] = body;
        return showing(shown)(call);
      };
      pretend(EXTENSIONS, answer, "6.10");
      await deployer.deploy(app("admin"));
      expect(calls()).toMatchObject([[`POST ${AUTH}/groups`, { permissions: [{ entitlement: "admin" }] }]]);
      await expect(deployer.plan(app("viewer"))).rejects.toThrow('lets no one change the group "admins"');
      pretend(EXTENSIONS, answer, "5.21.4");
      expect((await deployer.plan(app("viewer"))).changes).toMatchObject([{ action: "update" }]);
      expectSuccess(await deployer.attempt(() => {}));
    });

    it("gives groups to an OIDC identity only once it has logged in, and never deletes it", async () => {
      const path = `${AUTH}/identities/oidc/kim%40example.com`;
      const define: Define = (stack) =>
        new AuthIdentity(stack, "kim", { name: "kim@example.com", method: "oidc", groups: ["admins"] });
      const admins = { [`${AUTH}/groups/admins`]: { name: "admins" } };
      const kim = { authentication_method: "oidc", type: "OIDC client", id: "kim@example.com", name: "Kim" };
      pretend(EXTENSIONS, showing(admins));
      await expect(deployer.plan(define)).rejects.toThrow("knows no OIDC identity");

      pretend(EXTENSIONS, showing({ ...admins, [path]: { ...kim, groups: [] } }));
      expectSuccess(await deployer.attempt(define));
      expect(calls()).toMatchObject([[`PUT ${path}`, { groups: ["admins"] }]]);

      pretend(EXTENSIONS, showing({ ...admins, [path]: { ...kim, groups: ["admins"] } }));
      expectSuccess(await deployer.attempt(() => {}));
      expect(calls().map(([call, body]) => [call, body.groups ?? []])).toEqual([[`PUT ${path}`, []]]);
    });
  });
});

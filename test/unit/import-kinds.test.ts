import { SINGLE_WORD } from "@lxdcdk/core/catalog";
import { expect, it } from "vitest";
import type { Client, ServerInfo } from "../../packages/lxd/src/client/index.js";
import { FORMS, importOrder } from "../../packages/lxd/src/import/forms/index.js";
import { importApp } from "../../packages/lxd/src/import/index.js";
import { KINDS } from "../../packages/lxd/src/kinds/index.js";
import type { Address } from "../../packages/lxd/src/model/address.js";
import { conclude, draftAll } from "../../packages/lxd/src/plan/planner.js";
import { Registry } from "../../packages/lxd/src/provider/kind.js";
import { liveOf } from "../../packages/lxd/src/provider/markers.js";
import { restKind } from "../../packages/lxd/src/provider/rest.js";
import { expectToTypeCheck, manifestOf } from "../support/importing.js";

// What the daemons of the other tests cannot run, as newer servers would list it.

type Listed = [kind: string, name: string, body: Record<string, unknown>, place?: Partial<Address>];

const SERVER: ServerInfo = {
  ...{ flavor: "lxd", version: "6.9", id: "", clustered: false, member: "", drivers: ["lxc", "qemu"], config: {} },
  extensions: new Set(KINDS.all.flatMap(({ facts: { extensions = [] } }) => extensions)),
};

function stateOf(kinds: Registry, listed: Listed[]) {
  const resources = [["project", "default", { config: {} }] as Listed, ...listed].map(([kind, name, body, place]) => {
    const project = kinds.get(kind).facts.scope === "project" ? "default" : undefined;
    return liveOf(kinds.get(kind), { kind, name, project, ...place }, body);
  });
  const client = { server: SERVER, defaultProject: "default", get: async () => [] } as unknown as Client;
  return { remote: "local", server: SERVER, resources, client, query: () => undefined, asset: String };
}

/** Imports a listing, and plans the result against it. */
async function imported(...listed: Listed[]) {
  const state = stateOf(KINDS, listed);
  const app = await importApp(state, KINDS, {}, {});
  const stacks = manifestOf(app.source).stacks.map((manifest) => ({
    manifest,
    state,
    home: "default",
    selected: true,
  }));
  const { changes } = conclude(draftAll({ kinds: KINDS, stacks, options: {}, secrets: () => undefined })).plan;
  expect(changes.flatMap(({ markerOnly, fields }) => (markerOnly ? [] : fields))).toEqual([]);
  expect(changes.map(({ markerOnly }) => markerOnly)).toEqual(app.resources.map(() => true));
  return app;
}

const POOL: Listed = [
  "storage-pool",
  "tank",
  { driver: "zfs", config: { source: "/var/lib/lxd/disks/tank.img", "zfs.pool_name": "tank" } },
];

it("imports every kind that a server lists, and has forms for no others", () => {
  const listed = KINDS.all.filter(({ api }) => api).map(({ name }) => name);
  expect(importOrder(KINDS.all).sort()).toEqual(listed.sort());
  expect(listed).toEqual(expect.arrayContaining([...FORMS.keys()]));
});

it("imports a kind that has only an entry in the catalog", async () => {
  const share = restKind({
    ...{ name: "share", noun: "share", construct: "Share", scope: "project", inPool: true, collection: "shares" },
    names: SINGLE_WORD,
    fields: ["type"],
    properties: {
      protocol: { field: "type", default: "nfs" },
      readOnly: { key: "readonly", type: "flag" },
      limits: { prefix: "limits.", properties: { clients: { key: "clients", type: "number" } } },
    },
  });
  const kinds = new Registry([...KINDS.all, share]);
  const config = { readonly: "true", "limits.clients": "8", "user.note": "hi" };
  const state = stateOf(kinds, [
    POOL,
    ["share", "docs", { type: "nfs", config }, { pool: "tank" }],
    ["share", "media", { type: "smb" }, { pool: "tank" }],
    ["share", "two words", { type: "nfs" }, { pool: "tank" }],
  ]);
  const { source, notices } = await importApp(state, kinds, {}, {});
  expect(source).toContain(`new Share(stack, "docs", {
  pool: tankPool,
  readOnly: true,
  limits: { clients: 8 },
  config: { "user.note": "hi" },
});`);
  expect(source).toContain('new Share(stack, "media", { pool: tankPool, protocol: "smb" });');
  expect(notices).toEqual([
    { message: 'The share "two words" is left out, because a name with " " in it cannot be declared.' },
  ]);
});

it("writes virtual machines, buckets, address sets and identities", async () => {
  const lvm = {
    source: "vg",
    "volatile.initial_source": "/dev/sdb",
    "lvm.vg_name": "vg",
    "lvm.thinpool_name": "LXDThinPool",
  };
  const devices = {
    root: { type: "disk", path: "/", pool: "tank", size: "20GiB" },
    raw: { type: "disk", pool: "vg", source: "disk" },
  };
  const permissions = [
    { entity_type: "server", url: "/1.0", entitlement: "viewer" },
    { entity_type: "instance", url: "/1.0/instances/vm?project=default", entitlement: "can_exec" },
  ];
  const { source } = await imported(
    POOL,
    ["storage-pool", "vg", { driver: "lvm", config: { ...lvm, "volume.size": "5GiB" } }],
    ["volume", "disk", { content_type: "block", config: { size: "5GiB", "volatile.uuid": "1" } }, { pool: "vg" }],
    ["storage-bucket", "media", { config: { size: "1GiB" } }, { pool: "tank" }],
    ["storage-bucket-key", "admin", { role: "admin" }, { pool: "tank", parent: "media" }],
    [
      "storage-bucket-key",
      "app",
      { role: "admin", "access-key": "a", "secret-key": "s" },
      { pool: "tank", parent: "media" },
    ],
    ["network-address-set", "office", { addresses: ["192.0.2.0/24"] }],
    ["network-acl", "web", { ingress: [{ action: "allow", source: "$office,10.0.0.1", state: "enabled" }] }],
    [
      "instance",
      "vm",
      { type: "virtual-machine", status: "Running", profiles: [], config: { "security.secureboot": "false" }, devices },
    ],
    ["auth-group", "admins", { description: "Server administrators" }],
    ["auth-group", "ops", { permissions }],
    ["auth-identity", "ci", { type: "DevLXD token bearer", groups: ["ops"] }, { parent: "bearer" }],
    ["auth-identity", "jo@example.org", { type: "OIDC client", groups: ["admins", "ops"] }, { parent: "oidc" }],
    ["identity-provider-group", "staff", { groups: ["ops"] }],
  );
  expect(source).toMatchInlineSnapshot(`
    "import {
      App,
      AuthGroup,
      AuthIdentity,
      IdentityProviderGroup,
      NetworkAcl,
      NetworkAddressSet,
      Stack,
      StorageBucket,
      StorageBucketKey,
      StoragePool,
      VirtualMachine,
      Volume,
    } from "lxdcdk";

    const app = new App();
    const stack = new Stack(app, "imported");

    const tankPool = new StoragePool(stack, "tank", { driver: "zfs" });

    const vgPool = new StoragePool(stack, "vg", {
      driver: "lvm",
      source: "/dev/sdb",
      config: { "volume.size": "5GiB" },
    });

    const officeSet = new NetworkAddressSet(stack, "office", { addresses: ["192.0.2.0/24"] });

    new NetworkAcl(stack, "web", { ingress: [{ action: "allow", source: [officeSet, "10.0.0.1"] }] });

    const diskVolume = new Volume(stack, "disk", { pool: vgPool, contentType: "block" });

    const mediaBucket = new StorageBucket(stack, "media", { pool: tankPool, size: "1GiB" });

    new StorageBucketKey(stack, "media-app", { name: "app", bucket: mediaBucket, role: "admin" });

    new VirtualMachine(stack, "vm", {
      profiles: [],
      running: true,
      rootDisk: { pool: tankPool, size: "20GiB" },
      mounts: { raw: { volume: diskVolume } },
      config: { "security.secureboot": false },
    });

    const opsGroup = new AuthGroup(stack, "ops", {
      permissions: [
        { entitlement: "viewer" },
        { entitlement: "can_exec", on: { type: "instance", url: "/1.0/instances/vm?project=default" } },
      ],
    });

    new AuthIdentity(stack, "bearer-ci", { name: "ci", method: "devlxd", groups: [opsGroup] });

    new AuthIdentity(stack, "oidc-jo-example.org", {
      name: "jo@example.org",
      method: "oidc",
      groups: ["admins", opsGroup],
    });

    new IdentityProviderGroup(stack, "staff", { groups: [opsGroup] });

    app.synth();
    "
  `);
  await expectToTypeCheck(source);
});

it("names an updated image by what its builds have in common", async () => {
  const properties = { os: "Debian", release: "bookworm", variant: "cloud" };
  const cached = (fingerprint: string, variant: string): Listed => {
    const update_source = { server: "https://images.lxd.canonical.com/", alias: `debian/12/${variant}` };
    return [
      "image",
      fingerprint,
      { fingerprint, type: "container", isCache: true, update_source, properties: { ...properties, variant } },
    ];
  };
  const made = (name: string, release: string): Listed => {
    const config = {
      "volatile.base_image": "c".repeat(64),
      "image.os": "Debian",
      "image.variant": "cloud",
      "image.release": release,
    };
    return ["instance", name, { type: "container", status: "Running", config }];
  };
  const app = await imported(
    cached("a".repeat(64), "default"),
    cached("b".repeat(64), "cloud"),
    made("new", "bookworm"),
    made("old", "buster"),
  );
  expect(app.source).toContain('"new", { image: "images:debian/12/cloud",');
  expect(app.source).toContain('"old", { image: "cccccccccccc",');
  expect(app.notices).toMatchObject([{ path: "imported/old", field: "image" }]);
});

it("says what it cannot declare, and leaves that as it is", async () => {
  const { notices, resources } = await imported(
    POOL,
    ["volume", "installer", { content_type: "iso" }, { pool: "tank" }],
    ["profile", "two\nlines", {}],
    ["network-acl", "new", { egress: [{ action: "drop", state: "enabled", priority: "1" }] }],
  );
  expect(resources.map(({ name }) => name)).toEqual(["tank", "new"]);
  expect(notices).toMatchObject([
    { message: expect.stringContaining("ISO volume") },
    { message: expect.stringContaining('a name with "\\n"') },
    { path: "imported/new", field: "egress" },
  ]);
});

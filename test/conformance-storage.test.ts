import { Container, Image, InstanceSnapshot, Volume, VolumeSnapshot } from "@lxdcdk/core";
import { beforeAll } from "vitest";
import { makeImage } from "./rigs/image-server.js";
import { conforms } from "./support/conformance.js";
import { cleaningUp } from "./support/servers.js";

cleaningUp.describeServers("conformance of images and snapshots", (server) => {
  let packed: { file: string; fingerprint: string };
  beforeAll(async () => {
    packed = await makeImage(server);
  });

  conforms(server, "an image", {
    declare: (stack, edited) =>
      new Image(stack, "base", { file: packed.file, public: edited, properties: { release: edited ? "2" : "1" } }),
    get url() {
      return `/1.0/images/${packed.fingerprint}`;
    },
    created: { public: false, aliases: [{ name: "base" }], properties: { release: "1" } },
    edited: { public: true, aliases: [{ name: "base" }], properties: { release: "2" } },
    drift: { public: false },
    byHand: () => server.importImage(packed.file, "base"),
  });

  conforms(server, "an instance snapshot", {
    needs: (stack) => new Container(stack, "db", { config: { "snapshots.expiry": "1d" } }),
    declare: (stack) => new InstanceSnapshot(stack, "clean", { instance: "db" }),
    url: "/1.0/instances/db/snapshots/clean",
    created: { name: "clean", expires_at: "0001-01-01T00:00:00Z" },
    byHand: ["/1.0/instances/db/snapshots", { name: "clean", expires_at: "0001-01-01T00:00:00Z" }],
  });

  const snapshots = "/1.0/storage-pools/default/volumes/custom/data/snapshots";
  conforms(server, "a volume snapshot", {
    needs: (stack) => new Volume(stack, "data", { pool: "default", description: "the volume's own" }),
    declare: (stack, edited) =>
      new VolumeSnapshot(stack, "clean", {
        volume: Volume.fromName("default", "data"),
        description: edited ? "second" : "first",
      }),
    url: `${snapshots}/clean`,
    created: { name: "clean", description: "first", expires_at: "0001-01-01T00:00:00Z" },
    edited: { description: "second", expires_at: "0001-01-01T00:00:00Z" },
    byHand: [snapshots, { name: "clean" }],
  });
});

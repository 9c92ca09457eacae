import {
  Container,
  type ContainerProps,
  InstanceSnapshot,
  type Stack,
  StoragePool,
  Volume,
  type VolumeProps,
  VolumeSnapshot,
} from "@lxdcdk/core";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { conforms } from "../support/conformance.js";
import { type Define, Deployer, summaryOf } from "../support/deployer.js";
import { describeHost } from "../support/host.js";
import { addImage, container } from "../support/shortcuts.js";
import { fieldsOf } from "../support/witness.js";

/** What each pool hands down to its volumes. The pools are named after their drivers. */
const DEFAULTS = {
  zfs: { "volume.size": "128MiB", "volume.zfs.use_refquota": "true", "volume.zfs.remove_snapshots": "true" },
  lvm: { "volume.size": "128MiB", "volume.block.mount_options": "noatime" },
};

describeHost("storage", (server) => {
  const deployer = (name: string) => {
    const site = new Deployer({ env: server.sandbox.env }, name);
    onTestFinished(async () => void (await site.destroy()));
    return site;
  };
  const volumeOn = (pool: string, name: string) =>
    server.api("GET", `/1.0/storage-pools/${pool}/volumes/custom/${name}`);
  const on = (pool: string, mounts: Record<string, Volume> = {}): ContainerProps => ({
    profiles: [],
    rootDisk: { pool },
    mounts: Object.fromEntries(Object.entries(mounts).map(([name, volume]) => [name, { volume, path: `/${name}` }])),
  });

  beforeAll(async () => {
    const pools = new Deployer({ env: server.sandbox.env }, "pools");
    await pools.deploy((stack) => {
      for (const [driver, config] of Object.entries(DEFAULTS))
        new StoragePool(stack, driver, { driver, size: "2GiB", config });
    });
    await addImage(server, "second");
    return () => pools.destroy();
  });

  describe.each(["zfs", "lvm"] as const)("on %s", (pool) => {
    const volumes = `/1.0/storage-pools/${pool}/volumes/custom`;

    conforms(server, `a ${pool} pool`, {
      declare: (stack, edited) => new StoragePool(stack, "extra", { driver: pool, size: edited ? "512MiB" : "256MiB" }),
      url: "/1.0/storage-pools/extra",
      created: {
        driver: pool,
        config: { size: "256MiB", [pool === "zfs" ? "zfs.pool_name" : "lvm.vg_name"]: "extra" },
      },
      edited: { config: { size: "512MiB" } },
      drift: { config: { "volume.size": "64MiB" } },
      byHand: ["/1.0/storage-pools", { name: "extra", driver: pool, config: { size: "256MiB" } }],
    });

    conforms(server, `a ${pool} volume`, {
      declare: (stack, edited) =>
        new Volume(stack, "data", { pool, removalPolicy: "delete", size: edited ? "96MiB" : "64MiB" }),
      url: `${volumes}/data`,
      created: { config: { size: "64MiB" } },
      edited: { config: { size: "96MiB" } },
      drift: { config: { "snapshots.pattern": "by-hand-%d" } },
      byHand: [volumes, { name: "data", config: { size: "64MiB" } }],
    });

    conforms(server, `a ${pool} volume snapshot`, {
      needs: (stack) => new Volume(stack, "data", { pool }),
      declare: (stack, edited) =>
        new VolumeSnapshot(stack, "clean", {
          volume: Volume.fromName(pool, "data"),
          description: edited ? "two" : "one",
        }),
      url: `${volumes}/data/snapshots/clean`,
      created: { description: "one" },
      edited: { description: "two" },
      byHand: [`${volumes}/data/snapshots`, { name: "clean" }],
    });

    conforms(server, `a ${pool} instance snapshot`, {
      needs: container("db", { ...on(pool), running: false }),
      declare: (stack) => new InstanceSnapshot(stack, "clean", { instance: "db" }),
      url: "/1.0/instances/db/snapshots/clean",
      created: { name: "clean" },
      byHand: ["/1.0/instances/db/snapshots", { name: "clean" }],
    });

    it("masks what the pool hands down, and returns to it what leaves the code or is changed by hand", async () => {
      const [key, handedDown, own] =
        pool === "zfs" ? ["zfs.use_refquota", "true", "false"] : ["block.mount_options", "noatime", "discard"];
      const app = (config: VolumeProps["config"]) => (stack: Stack) => new Volume(stack, "masked", { pool, config });
      const site = deployer("masks");
      await site.deploy(app({}));
      const { masked = [] } = await site.plan(app({}), { showMasked: true });
      expect(masked).toContainEqual(
        expect.objectContaining({ value: handedDown, source: `inherited from pool "${pool}"` }),
      );
      expect((await site.plan(app({ [key]: handedDown }))).changes).toEqual([]);
      await site.deploy(app({ [key]: own }));
      expect(fieldsOf((await site.deploy(app({}))).plan)).toEqual([`${key}: ${own} -> ${handedDown} (code)`]);
      await server.api("PATCH", `${volumes}/masked`, { config: { [key]: own } });
      expect(fieldsOf((await site.deploy(app({}))).plan)).toEqual([`${key}: ${own} -> ${handedDown} (drift)`]);
    });

    it("copies, rebuilds, renames and moves with the data", async () => {
      const other = pool === "zfs" ? "lvm" : "zfs";
      const app =
        ({ image = "busybox", name = "data", where = pool as string, copies = false }): Define =>
        (stack) => {
          const data = new Volume(stack, "data", { pool: where, name });
          const db = container("db", { ...on(pool, { data }), image })(stack);
          if (!copies) return;
          const clean = new InstanceSnapshot(stack, "clean", { instance: db });
          const near = new Volume(stack, "near", { pool, copyOf: data });
          const far = new Volume(stack, "far", { pool: other, copyOf: data });
          new Container(stack, "twin", { ...on(pool, { near, far }), copyOf: { source: db, snapshot: clean.name } });
        };
      const site = deployer("moves");
      await site.deploy(app({}));
      await server.sh("db", "echo root >/file; echo volume >/data/file; sync");
      await site.deploy(app({ copies: true }));
      expect(await server.sh("twin", "cat /file /near/file /far/file | xargs")).toBe("root volume volume");

      const consent = { allowDataLoss: ["**"], restart: ["**"] };
      await site.deploy(app({}), consent);
      const rebuilt = await site.deploy(app({ image: "second" }), consent);
      expect(summaryOf(rebuilt.plan)).toEqual(["replace moves/db data-loss"]);
      expect(await server.sh("db", "ls /file /etc/edition 2>/dev/null; cat /data/file")).toBe("/etc/edition\nvolume");

      await site.deploy(app({ image: "second", name: "renamed" }), consent);
      const moved = await site.deploy(app({ image: "second", name: "renamed", where: other }), consent);
      expect(summaryOf(moved.plan)).toEqual(["move moves/data restart", "update moves/db none"]);
      expect([await server.sh("db", "cat /data/file"), (await volumeOn(other, "renamed")).name]).toEqual([
        "volume",
        "renamed",
      ]);
    });

    it("moves a root disk to the other driver, with its files", async () => {
      const site = deployer("roots");
      await site.deploy(container("db", on(pool)));
      await server.sh("db", "echo kept >/file; sync");
      const other = pool === "zfs" ? "lvm" : "zfs";
      const { plan } = await site.deploy(container("db", on(other)), { restart: ["roots/db"] });
      expect(summaryOf(plan)).toEqual(["move roots/db restart"]);
      const volumes = await server.api("GET", `/1.0/storage-pools/${other}/volumes/container`);
      expect([await server.sh("db", "cat /file"), volumes]).toEqual(["kept", [expect.stringMatching(/\/db$/)]]);
    });

    it("grows a file system on a block device at once, and stops its user to shrink it", async () => {
      const config = pool === "zfs" ? { "zfs.block_mode": true } : {};
      const app =
        (size: string, withCopy = false) =>
        (stack: Stack) => {
          const data = new Volume(stack, "data", { pool, size, config });
          const mounts = withCopy ? { data, copy: new Volume(stack, "copy", { pool, copyOf: data }) } : { data };
          container("db", on(pool, mounts as never))(stack);
        };
      const megabytes = async () => Number(await server.sh("db", "df -m /data | awk 'END { print $(NF-4) }'"));
      const site = deployer("sizes");
      await site.deploy(app("64MiB"));
      await server.sh("db", "echo kept >/data/file; sync");
      expect(summaryOf((await site.deploy(app("192MiB"))).plan)).toEqual(["update sizes/data live"]);
      expect(await megabytes()).toBeGreaterThan(128);

      await expect(site.attempt(app("96MiB"))).rejects.toThrow("sizes/data: This needs consent: restart.");
      await site.deploy(app("96MiB"), { restart: ["sizes/data"] });
      expect(await megabytes()).toBeLessThan(96);
      await site.deploy(app("96MiB", true));
      expect(await server.sh("db", "cat /data/file /copy/file")).toBe("kept\nkept");
    });
  });

  it("refuses to put a ZFS volume in block mode, and to shrink XFS", async () => {
    const app =
      (config: VolumeProps["config"], size = "400MiB") =>
      (stack: Stack) => {
        new Volume(stack, "plain", { pool: "zfs", config });
        new Volume(stack, "xfs", { pool: "lvm", size, config: { "block.filesystem": "xfs" } });
      };
    const site = deployer("fixed");
    await site.deploy(app({}));
    expect((await site.plan(app({ "zfs.block_mode": false }))).changes).toEqual([]);
    await expect(site.plan(app({ "zfs.block_mode": true }))).rejects.toThrow("This can be set only when the volume");
    await expect(site.plan(app({}, "320MiB"))).rejects.toThrow("A volume with XFS cannot shrink");
  });

  it("gives a copy the file system and the size of its original", async () => {
    await deployer("layout").deploy((stack) => {
      const copyOf = new Volume(stack, "original", {
        pool: "lvm",
        size: "400MiB",
        config: { "block.filesystem": "xfs" },
      });
      new Volume(stack, "duplicate", { pool: "lvm", copyOf });
    });
    expect((await volumeOn("lvm", "duplicate")).config).toMatchObject({ "block.filesystem": "xfs", size: "400MiB" });
  });

  it("shrinks a container's root disk on LVM at the next boot", async () => {
    const app = (size: string) => container("db", { profiles: [], rootDisk: { pool: "lvm", size } });
    const megabytes = async () => Number(await server.sh("db", "df -m / | awk 'END { print $(NF-4) }'"));
    const site = deployer("root");
    await site.deploy(app("256MiB"));
    expect(summaryOf((await site.deploy(app("128MiB"))).plan)).toEqual(["update root/db next-boot"]);
    expect(await megabytes()).toBeGreaterThan(128);
    await site.deploy(app("128MiB"), { restart: ["**"] });
    expect(await megabytes()).toBeLessThan(128);
  });

  it.each(["zfs", "lvm"])("makes a %s pool on a device, whose source the server rewrites", async (driver) => {
    const config = { "source.wipe": true };
    const app = (source: string) => (stack: Stack) =>
      new Volume(stack, "data", { pool: new StoragePool(stack, "device", { driver, source, config }), size: "64MiB" });
    const site = deployer("device");
    await site.deploy(app("/dev/vdb"));
    const stored = (await server.api("GET", "/1.0/storage-pools/device")).config;
    expect(stored).toMatchObject({ source: "device", "volatile.initial_source": "/dev/vdb" });
    await expect(site.plan(app("/dev/vdc"))).rejects.toThrow("This can be set only when the storage pool");
  });
});

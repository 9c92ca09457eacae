import {
  GuestCommand,
  GuestFile,
  Output,
  Profile,
  type Stack,
  StoragePool,
  VirtualMachine,
  type VirtualMachineProps,
  Volume,
} from "@lxdcdk/core";
import type { Plan } from "@lxdcdk/lxd";
import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { type Define, Deployer, summaryOf } from "../support/deployer.js";
import { describeHost } from "../support/host.js";
import { importAndAdopt } from "../support/importing.js";
import { startProxy } from "../support/proxy.js";
import { instanceOn } from "../support/shortcuts.js";

/** The firmware loads the kernel from the host, since the image has no boot loader. */
const BOOT = {
  "security.secureboot": false,
  "security.csm": true,
  "raw.qemu": [
    "-kernel /srv/machine/kernel -initrd /srv/machine/initrd -global virtio-net-pci.romfile=",
    '-append "console=ttyS0 quiet mitigations=off init_on_alloc=0 cryptomgr.notests memhp_default_state=online"',
  ].join(" "),
};

/** Sets `root` and `data` to the names of the two disks, which the kernel finds in either order. */
const DISKS = "for disk in $(ls /sys/block); do [ -e /dev/$disk'1' ] && root=$disk || data=$disk; done";

const SLOWLY = { timeout: 900 };

const ratingsIn = ({ changes }: Plan) =>
  Object.fromEntries(
    changes.flatMap(({ fields }) => fields.map(({ path, impact }) => [path.slice(1).join("."), impact])),
  );

// A boot takes long under two layers of emulation, so each test carries on from the one before.
describeHost("virtual machines", (server) => {
  const machines: Record<string, VirtualMachineProps> = {};
  const settings = { motd: "one", disk: undefined as string | undefined, shared: {} };
  const app: Define = (stack: Stack) => {
    const pool = new StoragePool(stack, "tank", { driver: "zfs", size: "2GiB" });
    const base = new Profile(stack, "machine", {
      config: { ...BOOT, ...settings.shared },
      limits: { memory: "384MiB" },
      rootDisk: { pool, size: "128MiB" },
      nics: { eth0: { network: "lxdbr0" } },
    });
    const volume = settings.disk && new Volume(stack, "disk", { pool, contentType: "block", size: settings.disk });
    for (const [id, props] of Object.entries(machines)) {
      const mounts = volume && id === "a" ? { disk: { volume } } : {};
      const machine = new VirtualMachine(stack, id, { image: "machine", profiles: [base], mounts, ...props });
      if (id !== "a") continue;
      const motd = new GuestFile(machine, "motd", { path: "/etc/motd", content: settings.motd });
      new GuestCommand(machine, "log", { command: ["sh", "-c", "cat /etc/motd >>/log; sync"], triggers: [motd] });
      new Output(stack, "address", { value: machine.ipv4Address });
    }
  };
  let site: Deployer;
  beforeAll(() => {
    site = new Deployer({ env: server.sandbox.env }, "vms");
  });
  afterAll(() => site.destroy());
  const bootOf = (name: string) => server.sh(name, "cat /proc/sys/kernel/random/boot_id");
  const edit = (id: string, props: VirtualMachineProps) =>
    Object.assign(machines, { [id]: { ...machines[id], ...props } });

  it("are made, and get files and commands once their agent answers, with or without its metrics", async () => {
    edit("a", {});
    const waitFor = { ...SLOWLY, agent: true, ipv4: true, command: ["true"] };
    edit("b", { config: { "security.agent.metrics": false }, waitFor });
    const { outputs } = await site.deploy(app);
    expect(await server.sh("a", "ip -o -4 address show eth0")).toContain(` ${outputs[0]?.value}/24 `);
    settings.motd = "two";
    await site.deploy(app);
    expect([await server.sh("a", "cat /log"), await server.sh("b", "echo up")]).toEqual(["onetwo", "up"]);
  });

  it("are imported and adopted as they are", async () => {
    await site.withEngine(async (engine) => (await engine.planRelease([{ name: "vms" }])).apply());
    const { source, resources } = await importAndAdopt(server);
    expect(source).toMatch(/new VirtualMachine\(stack, "a"/);
    const stack = resources[0]!.path.split("/")[0]!;
    await site.withEngine(async (engine) => (await engine.planRelease([{ name: stack }])).apply());
    await site.deploy(app, { adopt: ["**"] });
  });

  it("take CPUs, memory, a NIC and a block volume while they run, as the plan says", async () => {
    const look = async () => {
      const script = `echo 1 2>/dev/null >/sys/devices/system/cpu/cpu1/online; nproc
        awk '/MemTotal/ { print int($2 / 1024) }' /proc/meminfo; ls /sys/class/net | wc -l; ls /sys/block | wc -l`;
      const [cpus, memory = 0, links, disks] = (await server.sh("a", script)).split("\n").map(Number);
      return { cpus, hasMore: memory > 400, links, disks };
    };
    const boot = await bootOf("a");
    expect(await look()).toEqual({ cpus: 1, hasMore: false, links: 2, disks: 1 });
    settings.disk = "32MiB";
    edit("a", { limits: { cpu: 2, memory: "640MiB" }, devices: { eth1: { type: "nic", nictype: "p2p" } } });
    const grown = await site.deploy(app);
    expect(summaryOf(grown.plan)).toEqual(["create vms/disk none", "update vms/a live"]);
    await vi.waitFor(async () => expect(await look()).toEqual({ cpus: 2, hasMore: true, links: 3, disks: 2 }), 120_000);

    edit("a", { limits: {}, devices: {} });
    const shrunk = await site.deploy(app);
    expect(ratingsIn(shrunk.plan)).toMatchObject({
      "limits.cpu": "live",
      "limits.memory": "live",
      "eth1.type": "interrupt",
    });
    await vi.waitFor(
      async () => expect(await look()).toEqual({ cpus: 1, hasMore: false, links: 2, disks: 2 }),
      120_000,
    );
    expect(await bootOf("a")).toBe(boot);
  });

  it("are refused by the server just those keys that the plan rates as a restart", async () => {
    const keys = {
      ...{ "user.note": "a", "boot.autostart": "false", "snapshots.expiry": "1d", "environment.A": "b" },
      ...{ "security.guestapi": "false", "security.protection.start": "false", "security.protection.delete": "false" },
      ...{ "limits.processes": "9", "limits.memory.oom_priority": "1" },
      ...{ "limits.cpu": "0-1", "limits.cpu.nodes": "0", "limits.memory.hugepages": "false", "raw.idmap": "both 1 1" },
      ...{ "migration.stateful": "false", "agent.nic_config": "false", "security.iommu": "false" },
    };
    const { config, devices, profiles, architecture } = await instanceOn(server, "b");
    const put = (more: object) =>
      server.api("PUT", "/1.0/instances/b", { architecture, devices, profiles, config: { ...config, ...more } });
    const before = machines.b!;
    const [rated, refused] = [{}, {}] as Record<string, boolean>[];
    for (const [key, value] of Object.entries(keys)) {
      edit("b", { config: { ...before.config, [key]: value } });
      rated![key] = ratingsIn(await site.plan(app))[key] === "restart";
      refused![key] = await put({ [key]: value }).then(
        () => put({}).then(() => false),
        (error) => /when (the )?VM is running/.test(error.message) || Promise.reject(error),
      );
    }
    machines.b = before;
    expect(rated).toEqual(refused);
  });

  it("are rebuilt with their address and their volume, and get their files and commands again", async () => {
    await server.sh("a", `${DISKS}; echo kept >/dev/$data; sync`);
    const address = await server.sh("a", "cat /sys/class/net/eth0/address");
    await site.deploy(app, { replace: ["vms/a"], allowDataLoss: ["vms/a"] });
    const script = `${DISKS}; cat /sys/class/net/eth0/address /log; head -c4 /dev/$data`;
    expect(await server.sh("a", script)).toBe(`${address}\ntwokept`);
  });

  it("restart in turn, each only once the one before has booted, and then have what waited for the boot", async () => {
    const proxy = await startProxy(server.sandbox);
    const uptimes: string[] = [];
    // The lease of the earlier boot is still there, and must not pass for the new one's.
    proxy.hook = async ({ url, body }) => {
      if (url.startsWith("/1.0/instances/b/state") && body?.action === "stop") uptimes.push(await bootOf("a"));
      return undefined;
    };
    const boots = [await bootOf("a"), await bootOf("b")];
    settings.shared = { "environment.COLOUR": "teal" };
    edit("a", { rootDisk: { pool: "tank", size: "192MiB" }, waitFor: { ...SLOWLY, ipv4: true } });
    const stored = await site.deploy(app);
    expect(stored.pendingRestarts).toMatchObject([
      { name: "a", fields: ["devices.root", "environment.COLOUR"] },
      { name: "b" },
    ]);

    await new Deployer({ env: proxy.env }, "vms").deploy(app, { restart: ["**"] }).finally(() => proxy.close());
    const now = [await bootOf("a"), await bootOf("b")];
    expect([uptimes[0], now.filter((boot) => boots.includes(boot))]).toEqual([now[0], []]);
    const sectors = await server.sh("a", `${DISKS}; cat /sys/block/$root/size`);
    expect([Number(sectors) / 2048, await server.sh("a", "cat /log")]).toEqual([192, "two"]);
  });

  it("are stopped to grow a block volume, and to get another name", async () => {
    settings.disk = "64MiB";
    expect(summaryOf((await site.deploy(app, { restart: ["vms/disk"] })).plan)).toEqual(["update vms/disk restart"]);
    edit("a", { name: "renamed" });
    expect(summaryOf((await site.deploy(app, { restart: ["vms/a"] })).plan)).toEqual(["rename vms/a restart"]);
    expect(await server.sh("renamed", `${DISKS}; cat /sys/block/$data/size /log; head -c4 /dev/$data`)).toBe(
      "131072\ntwokept",
    );
  });
});

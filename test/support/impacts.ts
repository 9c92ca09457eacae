import { type ContainerProps, Network, type Stack, StoragePool, Volume } from "@lxdcdk/core";
import type { Impact, Plan } from "@lxdcdk/lxd";
import { expect, it, vi } from "vitest";
import { Deployer } from "./deployer.js";
import type { TestServer } from "./servers.js";
import { container } from "./shortcuts.js";

/** A key, its new value, and a script whose output in the guest depends on it. */
type KeyProbe = readonly [key: string, value: string, script: string];

/** Reads a file of the guest's own cgroup, by its names in version 1 and version 2. */
const cgroup = (controller: string, v1: string, v2: string): string =>
  `mkdir -p /cg; for options in ${controller} ${controller},cpuacct; do mount -t cgroup -o $options none /cg && break; done ` +
  `|| mount -t cgroup2 none /cg; cat /cg/${v1} /cg/${v2}; umount /cg`;

const ORDINARY: readonly KeyProbe[] = [
  ["limits.cpu", "1", "nproc"],
  ["limits.cpu.allowance", "25ms/100ms", cgroup("cpu", "cpu.cfs_quota_us", "cpu.max")],
  ["limits.memory", "200MiB", cgroup("memory", "memory.limit_in_bytes", "memory.max")],
  ["limits.memory.swap", "false", cgroup("memory", "memory.swappiness", "memory.swap.max")],
  ["limits.processes", "300", cgroup("pids", "pids.max", "pids.max")],
  ["limits.kernel.nofile", "777", "grep 'open files' /proc/1/limits"],
  ["linux.sysctl.net.ipv4.ip_default_ttl", "77", "cat /proc/sys/net/ipv4/ip_default_ttl"],
  ["environment.COLOUR", "teal", "tr '\\0' '\\n' </proc/1/environ | grep COLOUR"],
  ["raw.lxc", "lxc.environment=RAW=yes", "tr '\\0' '\\n' </proc/1/environ | grep RAW"],
  ["security.nesting", "true", "grep -c /dev/.lxc /proc/mounts"],
  ["security.idmap.isolated", "true", "cat /proc/1/uid_map"],
  ["security.syscalls.deny", "sethostname errno 1", "hostname $(hostname) && echo allowed"],
];

// These would disturb, or be disturbed by, one of the others.
const RIVALS: readonly KeyProbe[] = [
  ["limits.cpu.priority", "2", cgroup("cpu", "cpu.shares", "cpu.weight")],
  ["limits.memory.enforce", "soft", cgroup("memory", "memory.limit_in_bytes", "memory.max")],
  ["security.privileged", "true", "cat /proc/1/uid_map"],
  ["raw.seccomp", "2\ndenylist\nsethostname errno 1\n", "hostname $(hostname) && echo allowed"],
];

const ratingsIn = ({ changes }: Plan): Record<string, Impact> =>
  Object.fromEntries(changes.flatMap(({ fields }) => fields.map(({ path, impact }) => [path.at(-1), impact])));

/** Changes keys and devices of running containers, and looks inside each guest for when they take effect. */
export function provesImpacts(server: TestServer): void {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  async function proveKeys(name: string, probes: readonly KeyProbe[], base: ContainerProps["config"] = {}) {
    const keys = probes.map(([key]) => key);
    const scripts = probes.map(([, , script]) => `echo "$( (${script}) 2>/dev/null | xargs)"`);
    const look = async () => (await server.sh(name, scripts.join("\n"))).split("\n");
    const changed = container(name, { config: { ...base, ...Object.fromEntries(probes) } });
    const app = deployer(name);

    await app.deploy(container(name, { config: base }));
    const original = await look();
    const inForce = async () => {
      const now = await look();
      return keys.filter((_key, index) => now[index] !== original[index]);
    };
    const awaitInForce = (wanted: string[]) => vi.waitFor(async () => expect(await inForce()).toEqual(wanted), 30_000);
    const { plan, pendingRestarts } = await app.deploy(changed);
    const rated = (impact: Impact) => keys.filter((key) => ratingsIn(plan)[key] === impact);
    // The server assigns CPUs a moment after it has answered. LXD 5.0.2 can do so from the old values, and then
    // does it again when any container starts.
    if (server.flavor === "lxd") await deployer(`beside-${name}`).deploy(container(`beside-${name}`));
    await awaitInForce(rated("live"));
    expect(pendingRestarts.flatMap(({ fields }) => fields)).toEqual(rated("next-boot").sort());
    expect(rated("live").length + rated("next-boot").length).toBe(keys.length);

    await app.deploy(changed, { restart: ["**"] });
    await awaitInForce(keys);
  }

  it.concurrent("says of each key of a container whether the guest gets it at once or at the next boot", async () => {
    const socket = server.flavor === "lxd" ? "security.devlxd" : "security.guestapi";
    await Promise.all([
      proveKeys("ordinary", [...ORDINARY, [socket, "false", "ls /dev/lxd/sock /dev/incus/sock"]]),
      proveKeys("rivals", RIVALS, { "limits.memory": "200MiB" }),
    ]);
  });

  it.concurrent("rates as none the keys that leave a running guest as it is", async () => {
    const config = {
      ...{ "boot.autostart": true, "boot.stop.priority": 3, "snapshots.expiry": "1d", "user.note": "a" },
      ...{ "security.protection.shift": true, "cluster.evacuate": "stop", "migration.incremental.memory": true },
    };
    const look = () => server.sh("calm", "cut -d' ' -f22 /proc/1/stat; cat /proc/mounts /sys/class/net/eth0/ifindex");
    await deployer("calm").deploy(container("calm"));
    const before = await look();
    const { plan, pendingRestarts } = await deployer("calm").deploy(container("calm", { config }));
    expect(ratingsIn(plan)).toEqual(Object.fromEntries(Object.keys(config).map((key) => [key, "none"])));
    expect([await look(), pendingRestarts]).toEqual([before, []]);
  });

  /**
   * Edits one key of a device after another. `mark` prints something that lasts as long as the guest's view of the
   * device is unbroken, and each edit's own script, if it has one, shows that the value has arrived.
   */
  async function proveDevice(
    name: string,
    device: Record<string, string>,
    mark: string,
    edits: readonly (readonly [key: string, value: string, script?: string])[],
    beside: (stack: Stack) => unknown = () => {},
  ) {
    const define = (stack: Stack) => {
      beside(stack);
      container(name, { devices: { eth0: { type: "none" }, probed: device as never } })(stack);
    };
    const app = deployer(name);
    await app.deploy(define);
    const [rated, seen] = [{}, {}] as [Record<string, string>, Record<string, string>];
    for (const [key, value, script] of edits) {
      const look = async () => (await server.sh(name, `echo "$(${mark})"; (${script ?? ":"}) 2>&1; :`)).split("\n");
      const [markBefore, ...before] = await look();
      device[key] = value;
      Object.assign(rated, ratingsIn((await app.deploy(define)).plan));
      const [markAfter, ...after] = await look();
      seen[key] = markAfter === markBefore ? "live" : "interrupt";
      if (script) expect(after, key).not.toEqual(before);
    }
    expect(rated).toEqual(seen);
  }

  it.concurrent("says of each key of a device whether the guest loses the device for a moment", async () => {
    const link = "echo $(cat /sys/class/net/net*/ifindex /sys/class/net/net*/carrier_changes)";
    const bridges = (stack: Stack) => {
      for (const n of [1, 2]) {
        const [ipv4, ipv6] = [{ address: `10.62.${n}.1/24` }, { address: `fd62:${n}::1/64` }];
        new Network(stack, `probebr${n}`, { ipv4, ipv6, config: { "ipv6.dhcp.stateful": true } });
      }
    };
    // A file system mounted below the disk goes when the disk is unmounted.
    const submount = `d=$(echo /mnt/*)/below; test -e $d/mark || { mount -t tmpfs none $d; echo $$ >$d/mark; }; cat $d/mark`;
    await server.sandbox.run(["mkdir", "-p", "/run/one/below", "/run/two/below", "/run/two/other"]);

    await Promise.all([
      proveDevice(
        "bridged",
        { type: "nic", network: "probebr1", name: "net0" },
        `ip link set $(ls /sys/class/net | grep net) up; ${link}`,
        [
          ["hwaddr", "00:16:3e:00:00:01", "cat /sys/class/net/net0/address"],
          ["name", "net1", "ls /sys/class/net"],
          ["network", "probebr2"],
          ["security.port_isolation", "true"],
          ["user.note", "a"],
          ["ipv4.address", "10.62.2.9"],
          ["ipv6.address", "fd62:2::9"],
          ["ipv4.routes", "192.0.2.0/24"],
          ["limits.ingress", "10Mbit"],
          ["security.mac_filtering", "true"],
          ["security.ipv4_filtering", "true"],
        ],
        bridges,
      ),
      proveDevice("paired", { type: "nic", nictype: "p2p", name: "net0" }, `ip link set net0 up; ${link}`, [
        ["limits.ingress", "10Mbit"],
        ["ipv4.routes", "198.51.100.0/24"],
        ["mtu", "1300", "cat /sys/class/net/net0/mtu"],
      ]),
      proveDevice("disk", { type: "disk", source: "/run/one", path: "/mnt/shared" }, submount, [
        ["readonly", "true", "grep ' /mnt/shared ' /proc/mounts"],
        ["source", "/run/two", "ls /mnt/shared"],
      ]),
      proveDevice(
        "proxy",
        { type: "proxy", bind: "instance", listen: "tcp:127.0.0.1:80", connect: "tcp:127.0.0.1:81" },
        "awk 'NR > 1 { print $10 }' /proc/net/tcp",
        [
          ["connect", "tcp:127.0.0.1:82"],
          ["listen", "tcp:127.0.0.1:83", "netstat -ltn"],
        ],
      ),
      proveDevice("node", { type: "unix-char", source: "/dev/null", path: "/dev/sink" }, "stat -c '%i %z' /dev/sink", [
        ["mode", "0600", "stat -c %a /dev/sink"],
      ]),
    ]);
  });

  it.concurrent("plugs in a new device at once, and grows a root disk and a volume under a running guest", async () => {
    const define = (size: string, more: ContainerProps) => (stack: Stack) => {
      const pool = new StoragePool(stack, "quota", { driver: "btrfs", config: { size: "512MiB" } });
      const mounts = { data: { volume: new Volume(stack, "data", { pool, size }), path: "/data" } };
      container("grown", { rootDisk: { pool, size }, mounts, ...more })(stack);
    };
    const fill = (path: string) =>
      `dd if=/dev/urandom of=${path} bs=1M count=12 conv=fsync 2>/dev/null; echo $?; rm ${path}`;
    // Printed at the end, because Incus records output on the root disk, which is full in between.
    const look = () =>
      server.sh("grown", `echo "$(${fill("/big")}; ${fill("/data/big")}; sync; ls /sys/class/net | xargs)"`);
    const app = deployer("grown");
    await app.deploy(define("8MiB", {}));
    expect(await look()).toBe("1\n1\neth0 lo");
    const { plan } = await app.deploy(define("64MiB", { devices: { eth1: { type: "nic", nictype: "p2p" } } }));
    expect(new Set(plan.changes.flatMap(({ fields }) => fields.map(({ impact }) => impact)))).toEqual(
      new Set(["live"]),
    );
    expect(await look()).toBe("0\n0\neth0 eth1 lo");
  });
}

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { type Sandbox, startSandbox } from "@lxdcdk/lxd/sandbox";
import { afterEach, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { cgroupHierarchies } from "../packages/lxd/src/sandbox/cgroups.js";
import { describeServers, startServer } from "./support/servers.js";

const PATIENTLY = { timeout: 60_000 };
const NOTHING = { folder: false, processes: [], mounts: [], loopDevices: [], cgroups: [] };

afterEach(() => vi.unstubAllEnvs());

/** What the machine shows of a sandbox. */
function traces({ dir }: Pick<Sandbox, "dir">) {
  const name = basename(dir);
  const mentions = (text: string) => text.split("\n").filter((line) => line.includes(name));
  const belongs = (pid: string) => {
    try {
      return ["cgroup", "cmdline"].some((file) => readFileSync(`/proc/${pid}/${file}`, "utf8").includes(name));
    } catch {
      return false;
    }
  };
  return {
    folder: existsSync(dir),
    processes: readdirSync("/proc").filter(belongs),
    mounts: mentions(readFileSync("/proc/self/mountinfo", "utf8")),
    loopDevices: mentions(execFileSync("losetup", ["--list"], { encoding: "utf8" })),
    cgroups: cgroupHierarchies().filter(({ parent }) => existsSync(join(parent, name))),
  };
}

function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "lxdcdk-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

describeServers("the sandbox", (server) => {
  const initPid = async () => (await server.api("GET", "/1.0/instances/web/state")).pid;
  const routes = () => server.sh("web", "ip route").catch(String);
  beforeAll(async () => {
    await server.cli("launch", "busybox", "web");
  });

  it("runs the daemon in namespaces of its own, with no route out", async () => {
    const { server_pid: daemon } = (await server.api("GET", "/1.0")).environment;
    for (const namespace of ["net", "mnt", "pid"]) {
      const daemons = (await server.sandbox.run(["readlink", `/proc/${daemon}/ns/${namespace}`])).trim();
      expect(daemons).toBe(readlinkSync(`/proc/${server.sandbox.pid}/ns/${namespace}`));
      expect(daemons).not.toBe(readlinkSync(`/proc/self/ns/${namespace}`));
    }
    const ip = async (...args: string[]) => JSON.parse(await server.sandbox.run(["ip", "-json", ...args]));
    expect(await ip("-4", "route")).toMatchObject([{ dst: "10.99.0.0/24", dev: "lxdbr0" }]);
    expect(await ip("-6", "route", "show", "default")).toEqual([]);
    expect(await ip("link")).toMatchObject([{ ifname: "lo" }, { ifname: "lxdbr0" }, { master: "lxdbr0" }]);
  });

  it("gives a container an address and a default route, again after a reboot", async () => {
    await expect.poll(routes, PATIENTLY).toContain("default via 10.99.0.1");
    const before = await initPid();
    await server.sh("web", "(sleep 0.5; reboot) >/dev/null 2>&1 </dev/null & trap '' HUP");
    await expect.poll(async () => (await initPid()) > before, PATIENTLY).toBe(true);
    await expect.poll(routes, PATIENTLY).toContain("default via 10.99.0.1");
  });

  it("stops a container gracefully, running the image's hooks", async () => {
    await server.sh("web", "echo 'echo down >>/log' >/etc/rc.shutdown; echo 'echo up >>/log' >/etc/rc.local");
    await server.cli("restart", "web", "--timeout=60");
    await expect.poll(() => server.sh("web", "cat /log"), PATIENTLY).toBe("down\nup");
  });

  it("keeps containers running while the daemon is killed and started again", async () => {
    const before = await initPid();
    await server.sandbox.killDaemon();
    await expect(server.api("GET", "/1.0")).rejects.toThrow("ECONNREFUSED");
    await server.sandbox.restartDaemon();
    expect(await initPid()).toBe(before);
  });

  it("leaves nothing behind, and spares host folders and other sandboxes", async () => {
    const shared = temporaryFolder();
    writeFileSync(join(shared, "precious"), "kept");
    const other = await startServer({ server: server.flavor });
    onTestFinished(() => other.sandbox.stop());
    await other.cli("storage", "create", "looped", "btrfs", "size=256MiB");
    await other.cli("launch", "busybox", "web", "--storage=looped");
    await other.cli("config", "device", "add", "web", "shared", "disk", `source=${shared}`, "path=/mnt");
    await other.cli("pause", "web");
    const some = expect.arrayContaining([expect.anything()]);
    expect(traces(other.sandbox)).toEqual({
      folder: true,
      processes: some,
      mounts: [],
      loopDevices: some,
      cgroups: some,
    });

    await other.sandbox.stop();
    expect(traces(other.sandbox)).toEqual(NOTHING);
    await expect(other.cli("list")).rejects.toThrow("The sandbox has been stopped.");
    expect(readFileSync(join(shared, "precious"), "utf8")).toBe("kept");
    expect(await server.sh("web", "echo alive")).toBe("alive");
  });

  it.each(["SIGINT", "SIGKILL"] as const)("leaves nothing behind when its owner gets %s", async (signal) => {
    const script = `
      const { startSandbox } = await import("./packages/lxd/src/sandbox/index.ts");
      const sandbox = await startSandbox({ server: process.argv[1] });
      await sandbox.client("launch", "busybox", "web");
      console.log(sandbox.dir);`;
    const owner = spawn(process.execPath, ["--import=tsx", "--input-type=module", "--eval", script, server.flavor], {
      cwd: join(import.meta.dirname, ".."),
      detached: true,
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void owner.kill("SIGKILL"));
    const [dir] = await once(createInterface(owner.stdout), "line");
    expect(traces({ dir }).processes).not.toEqual([]);

    // A terminal sends Ctrl-C to the whole process group.
    process.kill(-owner.pid!, signal);
    await expect.poll(() => traces({ dir }), PATIENTLY).toEqual(NOTHING);
  });

  it("can be bare, and overrides variables that name another server", async () => {
    for (const name of ["LXD_SOCKET", "INCUS_SOCKET", "LXD_DIR", "INCUS_DIR"]) vi.stubEnv(name, server.sandbox.socket);
    vi.stubEnv("INCUS_PROJECT", "elsewhere");
    vi.stubEnv("LXDCDK_REMOTE_PROD_ADDRESS", `unix:${server.sandbox.socket}`);
    const bare = await startServer({ server: server.flavor, bare: true });
    onTestFinished(() => bare.sandbox.stop());
    for (const kind of ["storage", "image"]) expect(await bare.cli(kind, "list", "--format=csv")).toBe("");
    expect(await bare.cli("profile", "device", "show", "default")).toBe("{}\n");
    expect(bare.sandbox.env.LXDCDK_REMOTE_PROD_ADDRESS).toBe("");
    for (const value of Object.values(bare.sandbox.env).filter(Boolean)) expect(value).toContain(bare.sandbox.dir);
  });

  it("refuses a folder that containers cannot enter, and makes nothing in it", async () => {
    const closed = temporaryFolder();
    vi.stubEnv("TMPDIR", closed);
    await expect(startSandbox({ server: server.flavor })).rejects.toThrow(`may not enter ${closed}. Set TMPDIR`);
    expect(readdirSync(closed)).toEqual([]);
  });

  it("says that it needs root", async () => {
    const getuid = vi.spyOn(process as { getuid(): number }, "getuid").mockReturnValue(1000);
    onTestFinished(() => getuid.mockRestore());
    await expect(startSandbox({ server: server.flavor })).rejects.toThrow("which needs root. Run it with sudo.");
  });
});

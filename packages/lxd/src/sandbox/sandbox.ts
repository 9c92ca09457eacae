import { mkdtempSync } from "node:fs";
import { chmod, mkdir, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { type Client, connectSocket } from "../client/index.js";
import { buildBusyboxImage } from "./busybox.js";
import { execute } from "./execute.js";
import { defaultServer, type SandboxServer, SERVERS, usableParent, whyNoSandbox } from "./host.js";
import { inside, Namespaces } from "./namespaces.js";

export interface SandboxOptions {
  /**
   * Which daemon to run.
   * @default "lxd", unless only Incus is installed
   */
  readonly server?: SandboxServer;
  /**
   * Leave the daemon as it first starts: no pool, bridge or image, and an empty `default` profile.
   * @default false
   */
  readonly bare?: boolean;
}

/** A real, throwaway daemon with no route out. */
export interface Sandbox {
  /** Which daemon it runs. */
  readonly server: SandboxServer;
  /** The daemon's unix socket, which is reachable from outside. */
  readonly socket: string;
  /** The folder that holds all of it, `daemon.log` included. It goes when the sandbox does. */
  readonly dir: string;
  /** The tarball of the busybox image. A bare sandbox has it too. */
  readonly imageFile: string;
  /** The id of the sandbox's first process, for `nsenter` or `ip link set … netns`. */
  readonly pid: number;
  /** Variables to lay over `process.env`, so that lxdcdk and the daemon's client use this sandbox. */
  readonly env: Readonly<Record<string, string>>;
  /** Runs `lxc` or `incus` against the daemon. Returns what it printed, and rejects if it failed. */
  client(...args: string[]): Promise<string>;
  /** Runs a command in the sandbox's namespaces. Returns what it printed, and rejects if it failed. */
  run(command: readonly string[]): Promise<string>;
  /** Kills the daemon as a crash would. Containers keep running. */
  killDaemon(): Promise<void>;
  /** Starts the daemon again, after killing it if it still runs, and waits until it is ready. */
  restartDaemon(): Promise<void>;
  /** Ends the daemon and its containers, and removes all that they made. It may be called again. */
  stop(): Promise<void>;
}

/** How lxdcdk's own tests run another release, or another machine, in place of the installed daemon. */
export interface Substitute {
  /** A folder that is laid over `/usr`. */
  readonly usr?: string;
  /** A program that serves the daemon's socket. */
  readonly daemon?: string;
  /** The daemon's environment. */
  readonly env?: Readonly<Record<string, string>>;
  readonly readySeconds?: number;
}

const READY_SECONDS = 120;

/** Starts a real LXD or Incus daemon in namespaces of its own. It needs Linux and root. */
export function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  return startSandboxWith({}, options);
}

export async function startSandboxWith(substitute: Substitute, options: SandboxOptions): Promise<Sandbox> {
  const { usr = "", readySeconds = READY_SECONDS } = substitute;
  const server = options.server ?? defaultServer();
  const obstacle = whyNoSandbox(server);
  if (obstacle) throw new LxdcdkError(obstacle);

  const { prefix, daemon, client } = SERVERS[server];
  const dir = mkdtempSync(join(usableParent(tmpdir()), "lxdcdk-sandbox-"));
  const serverDir = join(dir, "server");
  const daemonEnv = { ...substitute.env, SANDBOX_USR: usr, [`${prefix}_DIR`]: serverDir };
  const namespaces = new Namespaces(dir, substitute.daemon ?? daemon, daemonEnv);
  try {
    const pid = await namespaces.isolated();
    await chmod(dir, 0o711);
    namespaces.startDaemon();
    const env = { ...(await isolateClients(dir)), [`${prefix}_DIR`]: serverDir };
    let stopped: Promise<void> | undefined;
    const assertLive = () => {
      if (stopped) throw new LxdcdkError("The sandbox has been stopped.");
    };
    const sandbox: Sandbox = {
      server,
      socket: join(serverDir, "unix.socket"),
      dir,
      imageFile: await buildBusyboxImage(dir),
      pid,
      env,
      client: (...args) => sandbox.run([client, ...args]),
      async run(command) {
        assertLive();
        return execute(inside(pid, command), { env, title: command.join(" ") });
      },
      killDaemon: () => namespaces.killDaemon(),
      async restartDaemon() {
        assertLive();
        await namespaces.killDaemon();
        namespaces.startDaemon();
        await (await whenReady(sandbox, namespaces, readySeconds)).close();
      },
      stop: () => (stopped ??= namespaces.end()),
    };
    const connection = await whenReady(sandbox, namespaces, readySeconds);
    try {
      if (!options.bare) await furnish(connection, sandbox.imageFile);
    } finally {
      await connection.close();
    }
    return sandbox;
  } catch (error) {
    await namespaces.end();
    throw error;
  }
}

/** Gives both clients an empty configuration, and blanks each variable that could name another server. */
async function isolateClients(dir: string): Promise<Record<string, string>> {
  const inherited = Object.keys(process.env).filter((name) => /^(LXD|LXC|INCUS|LXDCDK_REMOTE)_/.test(name));
  const env = Object.fromEntries(inherited.map((name) => [name, ""]));
  for (const [server, { prefix }] of Object.entries(SERVERS)) {
    const folder = join(dir, `${server}-client`);
    await mkdir(folder, { mode: 0o700 });
    await writeFile(join(folder, "config.yml"), "default-remote: local\n");
    env[`${prefix}_DIR`] = "";
    env[`${prefix}_SOCKET`] = "";
    env[`${prefix}_CONF`] = folder;
    env[`${prefix}_GLOBAL_CONF`] = join(folder, "global");
  }
  return env;
}

/** Connects to the daemon once it has finished starting. */
async function whenReady(sandbox: Sandbox, namespaces: Namespaces, seconds: number): Promise<Client> {
  const deadline = Date.now() + seconds * 1000;
  while (namespaces.daemonIsRunning && Date.now() < deadline) {
    let client: Client | undefined;
    try {
      client = await connectSocket(sandbox.socket, { env: {} });
      await client.get("/internal/ready");
      return client;
    } catch {
      await client?.close();
      await setTimeout(50);
    }
  }
  const log = await readFile(join(sandbox.dir, "daemon.log"), "utf8");
  const end = log.trim().split("\n").slice(-10).join("\n");
  throw new LxdcdkError(`${SERVERS[sandbox.server].title} did not start in the sandbox. Its log ends:\n${end}`);
}

async function furnish(client: Client, imageFile: string): Promise<void> {
  await client.write("POST", "/1.0/storage-pools", { name: "default", driver: "dir" });
  // Left to choose a subnet, the daemon would spend seconds probing for a free one.
  const config = { "ipv4.address": "10.99.0.1/24", "ipv4.nat": "true", "ipv6.address": "none" };
  await client.write("POST", "/1.0/networks", { name: "lxdbr0", type: "bridge", config });
  await client.write("PATCH", "/1.0/profiles/default", {
    devices: {
      root: { type: "disk", path: "/", pool: "default" },
      eth0: { type: "nic", name: "eth0", network: "lxdbr0" },
    },
  });
  const { fingerprint } = await client.upload<{ fingerprint: string }>("/1.0/images", await readFile(imageFile));
  await client.write("POST", "/1.0/images/aliases", { name: "busybox", target: fingerprint });
}

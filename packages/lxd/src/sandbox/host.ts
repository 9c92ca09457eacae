import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { LxdcdkError, type Problem } from "@lxdcdk/core/manifest";

/** The daemon that a sandbox runs. */
export type SandboxServer = "lxd" | "incus";

// Whole paths, because `lxd` on the PATH may be a wrapper that installs or calls the snap, a system daemon.
export const SERVERS = {
  lxd: { title: "LXD", prefix: "LXD", daemon: "/usr/bin/lxd", client: "/usr/bin/lxc", packages: "lxd lxd-client" },
  incus: {
    title: "Incus",
    prefix: "INCUS",
    daemon: "/usr/libexec/incus/incusd",
    client: "/usr/bin/incus",
    packages: "incus-base incus-client",
  },
} as const;

export const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";

const TOOL_PACKAGES = {
  bash: "bash",
  busybox: "busybox-static",
  dnsmasq: "dnsmasq-base",
  ip: "iproute2",
  nft: "nftables",
  nsenter: "util-linux",
  unshare: "util-linux",
};

/** LXD, unless only Incus is installed. */
export function defaultServer(): SandboxServer {
  return !existsSync(SERVERS.lxd.daemon) && existsSync(SERVERS.incus.daemon) ? "incus" : "lxd";
}

/** Why this machine cannot run a sandbox, if it cannot. */
export function whyNoSandbox(server: SandboxServer): Problem | undefined {
  if (!Object.hasOwn(SERVERS, server)) {
    return { message: `The sandbox has no server called ${JSON.stringify(server)}.`, mend: 'Use "lxd" or "incus".' };
  }
  const { title, daemon, client, packages } = SERVERS[server];
  if (process.platform !== "linux") {
    return { message: `The sandbox runs a real ${title} daemon, which needs Linux.` };
  }
  if (process.getuid?.() !== 0) {
    return { message: `The sandbox runs a real ${title} daemon, which needs root.`, mend: "Run it with sudo." };
  }
  const missing = new Set(
    Object.entries(TOOL_PACKAGES)
      .filter(([tool]) => !SYSTEM_PATH.split(":").some((folder) => existsSync(join(folder, tool))))
      .map(([, name]) => name),
  );
  if (!existsSync(daemon) || !existsSync(client)) missing.add(packages);
  if (missing.size === 0) return undefined;
  return {
    message: `The sandbox needs packages that are not installed to run ${title}.`,
    mend: `Install them: apt-get install ${[...missing].join(" ")}`,
  };
}

/** Leaves room for the daemon's own sockets in the 107 bytes that a socket's path may have. */
const LONGEST_PARENT = 56;

/** Checks that a daemon can work below a folder, and returns its real path. */
export function usableParent(folder: string): string {
  const mend = "Set TMPDIR to another folder, such as /tmp.";
  const refuse = (why: string) => new LxdcdkError({ message: `The sandbox cannot live in ${folder}: ${why}.`, mend });
  if (!existsSync(folder)) throw refuse("it does not exist");
  const real = realpathSync(folder);
  if (Buffer.byteLength(real) > LONGEST_PARENT) throw refuse("the path is too long for a socket");
  if (`${real}/`.startsWith("/run/")) throw refuse("it has a /run of its own");
  for (let above = real; above !== "/"; above = dirname(above)) {
    if ((statSync(above).mode & 0o001) === 0) throw refuse(`containers run as other users, who may not enter ${above}`);
  }
  return real;
}

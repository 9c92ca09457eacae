import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { connect as connectTo, type Socket } from "node:net";
import { dirname, join } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { Client } from "./client.js";
import { errorCode } from "./errors.js";
import { describeServer, readServer, type ServerInfo } from "./server.js";
import { Transport, timeoutsFrom } from "./transport.js";

export type Flavor = ServerInfo["flavor"];

export const FLAVORS: readonly Flavor[] = ["lxd", "incus"];

const USUAL_SOCKETS = {
  lxd: ["/var/snap/lxd/common/lxd/unix.socket", "/var/lib/lxd/unix.socket"],
  incus: ["/run/incus/unix.socket", "/var/lib/incus/unix.socket"],
};

export interface SocketOptions {
  /** @default "local" */
  readonly remote?: string;
  /** @default "default" */
  readonly project?: string;
  /** @default process.env */
  readonly env?: NodeJS.ProcessEnv;
}

/** Connects to the server behind a unix socket. */
export async function connectSocket(path: string, options: SocketOptions = {}): Promise<Client> {
  const { remote = "local", project = "default", env = process.env } = options;
  const connect = async (signal: AbortSignal): Promise<Socket> => {
    const socket = connectTo({ path, signal });
    await once(socket, "connect");
    return socket;
  };
  const transport = new Transport({ address: path, connect, timeouts: timeoutsFrom(env) });
  try {
    const isAdmin = !isUserSocket(path);
    // The daemon behind the users' socket makes a project for each, and lets them use no other.
    const home = isAdmin || project !== "default" ? project : `user-${process.geteuid?.()}`;
    return new Client(transport, remote, home, describeServer(await readServer(transport), isAdmin));
  } catch (error) {
    transport.close();
    throw error;
  }
}

export interface LocalSocket {
  readonly flavor: Flavor;
  readonly path: string;
}

/** The socket that the environment names, if it names one. */
export function namedSocket(env: NodeJS.ProcessEnv): LocalSocket | undefined {
  const [first, second] = FLAVORS.flatMap((flavor) => {
    const prefix = flavor.toUpperCase();
    const socket = env[`${prefix}_SOCKET`];
    const folder = env[`${prefix}_DIR`];
    if (socket) return { flavor, path: socket, variable: `${prefix}_SOCKET` };
    return folder ? { flavor, path: usable(flavor, join(folder, "unix.socket")), variable: `${prefix}_DIR` } : [];
  });
  if (first && second && first.path !== second.path) {
    throw new LxdcdkError({
      message: `Both ${first.variable} and ${second.variable} are set, so it is not clear which server is meant.`,
      mend: "Unset one of them.",
    });
  }
  return first;
}

/** The local server's socket: the one that the environment names, else the only one in the usual places. */
export function localSocket(env: NodeJS.ProcessEnv): LocalSocket {
  const named = namedSocket(env);
  if (named) return named;
  const [first, second] = FLAVORS.flatMap((flavor) => {
    const path = USUAL_SOCKETS[flavor].find(mayExist);
    return path ? { flavor, path: usable(flavor, path) } : [];
  });
  if (!first) {
    throw new LxdcdkError({
      message: `No LXD or Incus server was found on this machine (${Object.values(USUAL_SOCKETS).flat().join(", ")}).`,
      mend: "Start one, set LXD_SOCKET or INCUS_SOCKET, name a remote with --remote, or try `lxdcdk sandbox`.",
    });
  }
  if (second) {
    throw new LxdcdkError({
      message: "Both LXD and Incus are on this machine, so it is not clear which server is meant.",
      mend: `Set LXD_SOCKET=${first.path} or INCUS_SOCKET=${second.path}.`,
    });
  }
  return first;
}

function isUserSocket(path: string): boolean {
  return path.endsWith("/unix.socket.user") || path.endsWith("/lxd-user/unix.socket");
}

/** The daemon's own socket, or the one for members of the group `incus` or of the snap's user group, as the clients choose. */
function usable(flavor: Flavor, socket: string): string {
  const forUsers = flavor === "incus" ? `${socket}.user` : join(dirname(socket), "../lxd-user/unix.socket");
  return [socket, forUsers].find(isWritable) ?? socket;
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** A path that the user may not read counts as a socket, so that the error is about the permission. */
function mayExist(path: string): boolean {
  try {
    return statSync(path).isSocket();
  } catch (error) {
    return errorCode(error) === "EACCES";
  }
}

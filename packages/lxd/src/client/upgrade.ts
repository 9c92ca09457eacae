import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Route, Transport } from "./transport.js";

/**
 * Opens a connection of its own, and switches it to another protocol in which the client speaks first.
 * undici cannot: LXD 5.0 agrees without the `Connection` header that its parser insists on.
 */
export async function upgrade(transport: Transport, path: string, protocol: string): Promise<Socket> {
  const { route } = transport;
  const headers = { host: new URL(route.origin).host, ...route.headers, connection: "Upgrade", upgrade: protocol };
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  let socket: Socket | undefined;
  try {
    socket = await dial(route);
    socket.setTimeout(route.timeouts.write * 1000, () => socket?.destroy(new Error("it fell silent")));
    socket.write(`GET ${path} HTTP/1.1\r\n${lines.join("")}\r\n`);
    const [, status] = (await headOfReply(socket)).split(" ", 2);
    if (status !== "101") throw new Error(`status ${status}`);
    return socket;
  } catch (error) {
    socket?.destroy();
    if (LxdcdkError.is(error)) throw error;
    throw transport.unusable({ method: "GET", path }, `did not open ${protocol}: ${(error as Error).message}`, error);
  }
}

async function dial({ origin, connect: way }: Route): Promise<Socket> {
  if (typeof way !== "function") {
    const socket = connect(way.socketPath);
    await once(socket, "connect");
    return socket;
  }
  const { host, hostname, protocol, port } = new URL(origin);
  const target = { host, hostname: hostname.replace(/^\[|\]$/g, ""), protocol, port };
  return new Promise((resolve, reject) => way(target, (error, socket) => (error ? reject(error) : resolve(socket))));
}

const LONGEST_HEAD = 64 * 1024;

async function headOfReply(socket: Socket): Promise<string> {
  let head = "";
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    head += chunk;
    if (head.includes("\r\n\r\n")) return head;
    if (head.length > LONGEST_HEAD) break;
  }
  throw new Error("the reply is incomplete");
}

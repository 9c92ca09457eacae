// Single loopback ports between the test process and a sandbox, which still has no route out.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server } from "node:net";
import { pipeline } from "node:stream";
import type { Sandbox } from "@lxdcdk/lxd/sandbox";
import { inside } from "../../packages/lxd/src/sandbox/namespaces.js";

// A listening socket stays in the network namespace where it was made, whichever process accepts from it.
const RELAY = `
const { connect } = require("node:net");
const { pipeline } = require("node:stream");
process.on("message", ({ host, port }, listener) => {
  listener.on("connection", (client) => pipeline(client, connect({ host, port, noDelay: true }), client.setNoDelay(), () => {}));
  process.send("relaying");
});
process.send("ready");`;

const LISTEN = `
const listener = require("node:net").createServer();
listener.listen(Number(process.argv[1]), "127.0.0.1", () => process.send("listening", listener, () => process.exit()));`;

/**
 * Opens a free loopback port that leads into a sandbox, and returns it. It closes with the sandbox.
 * It leads to the same port on the sandbox's loopback, unless another address is given.
 */
export async function forwardInto(sandbox: Sandbox, to?: { host: string; port: number }): Promise<number> {
  const relay = nodeInside(sandbox, RELAY);
  await message(relay);
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  relay.send(to ?? { host: "127.0.0.1", port }, listener);
  await message(relay);
  listener.close();
  return port;
}

/** Makes a loopback port that the test opened reachable in a sandbox, under the same number. */
export async function exposeTo(sandbox: Sandbox, port: number): Promise<Server> {
  const listener = (await message(nodeInside(sandbox, LISTEN, String(port)))) as Server;
  return listener.unref().on("connection", (client) => {
    pipeline(client.setNoDelay(), connect({ host: "127.0.0.1", port, noDelay: true }), client, () => {});
  });
}

function nodeInside(sandbox: Sandbox, script: string, ...args: string[]): ChildProcess {
  const [program, ...rest] = inside(sandbox.pid, [process.execPath, "--eval", script, ...args]);
  return spawn(program, rest, { stdio: ["ignore", "inherit", "inherit", "ipc"] });
}

/** The handle that comes with a child's next message. */
function message(child: ChildProcess): Promise<unknown> {
  return new Promise((resolve, reject) => {
    child.once("message", (_message, handle) => resolve(handle));
    child.once("close", (status) => reject(new Error(`The relay in the sandbox ended with status ${status}.`)));
  });
}

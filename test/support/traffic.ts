import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { Sandbox } from "@lxdcdk/lxd/sandbox";
import { inside } from "../../packages/lxd/src/sandbox/namespaces.js";

const CLIENT = `
const { get } = require("node:http");
const { text } = require("node:stream/consumers");
const counts = {};
let isOver = false;
process.stdin.on("end", () => (isOver = true)).resume();
const ask = () => new Promise((resolve, reject) => {
  get(process.argv[1], { agent: false, signal: AbortSignal.timeout(20000) }, resolve).on("error", reject);
}).then(async (reply) => (reply.statusCode === 200 ? text(reply) : "failed: status " + reply.resume().statusCode));
(async () => {
  for (let isLast = false; !isLast; ) {
    isLast = isOver;
    const result = await ask().catch((error) => "failed: " + (error.code ?? error.message));
    counts[result] = (counts[result] ?? 0) + 1;
    process.send?.("asking", () => process.connected && process.disconnect());
    process.send = undefined;
  }
  console.log(JSON.stringify(counts));
})();`;

/** Sends requests from inside a sandbox without pause while `work` runs. Counts each page, and each "failed: …". */
export async function underTraffic(
  sandbox: Sandbox,
  url: string,
  work: () => Promise<unknown>,
): Promise<Record<string, number>> {
  const [program, ...args] = inside(sandbox.pid, [process.execPath, "--eval", CLIENT, url]);
  const client = spawn(program, args, { stdio: ["pipe", "pipe", "inherit", "ipc"] });
  const report = text(client.stdout!);
  await once(client, "message");
  await work().finally(() => client.stdin!.end());
  return JSON.parse(await report);
}

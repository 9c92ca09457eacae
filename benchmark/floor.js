// The bare requests for each piece of work, 16 at a time, with nothing but node:http.
//   node floor.js SOCKET create|change|patch|destroy|list COUNT
import { Agent, request } from "node:http";

const [socketPath, work, count] = process.argv.slice(2);
const AT_ONCE = 16;
const agent = new Agent({ keepAlive: true });

function send(method, path, body, headers) {
  return new Promise((resolve, reject) => {
    const read = (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () => resolve({ ...JSON.parse(Buffer.concat(chunks)), etag: response.headers.etag }));
    };
    request({ socketPath, agent, method, path, headers }, read).on("error", reject).end(JSON.stringify(body));
  });
}

async function call(method, path, body, headers) {
  let reply = await send(method, `/1.0${path}`, body, headers);
  if (reply.type === "async") reply = await send("GET", `${reply.operation}/wait`);
  if (reply.error || reply.metadata?.err) throw new Error(`${method} ${path}: ${reply.error || reply.metadata.err}`);
  return reply;
}

function forEachContainer(act) {
  const names = Array.from({ length: Number(count) }, (_, index) => `c${index}`).values();
  const worker = async () => {
    for (const name of names) await act(name, `/instances/${name}`);
  };
  return Promise.all(Array.from({ length: AT_ONCE }, worker));
}

function setMemory(method, limit) {
  return forEachContainer(async (_name, path) => {
    const { metadata, etag } = await call("GET", path);
    metadata.config["limits.memory"] = limit;
    await call(method, path, metadata, { "if-match": etag });
  });
}

const WORK = {
  async create() {
    const [{ metadata }] = await Promise.all([
      call("GET", ""),
      call("POST", "/networks", {
        name: "benchbr0",
        config: { "ipv4.address": "10.77.0.1/24", "ipv6.address": "none" },
      }),
    ]);
    const devices = { root: { type: "disk", path: "/", pool: "default" }, eth0: { type: "nic", network: "benchbr0" } };
    await call("POST", "/profiles", { name: "bench", devices });
    const start = metadata.api_extensions.includes("instance_create_start");
    const source = { type: "image", alias: "busybox" };
    await forEachContainer(async (name, path) => {
      await call("POST", "/instances", {
        name,
        source,
        start,
        profiles: ["bench"],
        config: { "limits.memory": "64MiB" },
      });
      if (!start) await call("PUT", `${path}/state`, { action: "start" });
    });
  },
  change: () => setMemory("PUT", "96MiB"),
  patch: () => setMemory("PATCH", "80MiB"),
  async destroy() {
    await forEachContainer(async (_name, path) => {
      await call("PUT", `${path}/state`, { action: "stop", timeout: 60 });
      await call("DELETE", path);
    });
    await call("DELETE", "/profiles/bench");
    await call("DELETE", "/networks/benchbr0");
  },
  list: () => call("GET", "/instances?recursion=1"),
};

await WORK[work]();
agent.destroy();

import { apiPath, type Client, ConnectionError, connectSocket, exec, type Progress } from "@lxdcdk/lxd/client";
import { beforeAll, expect, test } from "vitest";
import { type Fault, type FaultProxy, type ProxiedRequest, startProxy } from "./support/proxy.js";
import { sideBySide } from "./support/servers.js";

const isWait = ({ url }: ProxiedRequest) => url.includes("/wait");
const refusal = (status: number, error: string) => ({ status, body: { type: "error", error, error_code: status } });

const BROKEN_REPLIES: [string, Fault, RegExp][] = [
  ["cut", { cut: "after" }, /gave no complete reply/],
  ["stalled", { stall: "after" }, /did not answer within 2 s/],
  ["half a JSON text", { rewrite: (reply) => (reply.body = '{"type":"sy') }, /malformed reply/],
  ["other JSON", { rewrite: (reply) => (reply.body = "null") }, /malformed reply/],
  ["a gateway's page", { rewrite: (reply) => Object.assign(reply, { status: 404, body: "<html>" }) }, /status 404/],
];

interface Connection {
  proxy: FaultProxy;
  client: Client;
}

function once(proxy: FaultProxy, fault: Fault, when = (_: ProxiedRequest) => true): void {
  proxy.hook = (request) => {
    if (!when(request)) return undefined;
    proxy.hook = undefined;
    return fault;
  };
}

sideBySide.describeServers("client under faults", (server) => {
  let count = 0;
  const profile = apiPath(["profiles", "default"]);
  const create = (client: Client) =>
    client.write("POST", apiPath(["instances"]), { name: `c${count++}`, source: { type: "none" } });

  // These tests mostly wait, so they run side by side, each with a proxy of its own.
  const faulty = test.extend<Connection>({
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads what a fixture needs from this pattern.
    async proxy({}, use) {
      const proxy = await startProxy(server.sandbox);
      await use(proxy);
      await proxy.close();
    },
    async client({ proxy }, use) {
      const client = await connectSocket(proxy.socket, { env: { LXDCDK_TIMEOUT: "2" } });
      proxy.reset();
      await use(client);
      await client.close();
    },
  }).concurrent;

  beforeAll(async () => {
    await server.cli("launch", "busybox", "guest");
  });

  faulty("spends one request and one wait on a quick operation", async ({ proxy, client }) => {
    await create(client);
    expect(proxy.requests.map((request) => (isWait(request) ? "wait" : request.method))).toEqual(["POST", "wait"]);
  });

  faulty.for(BROKEN_REPLIES)("reads again after a reply that is %s", async ([_, fault], { proxy, client }) => {
    once(proxy, fault);
    expect(await client.find(profile)).toMatchObject({ name: "default" });
    expect(proxy.requests).toHaveLength(2);
  });

  faulty.for(BROKEN_REPLIES)(
    "never repeats a write whose reply is %s",
    async ([_, fault, message], { proxy, client }) => {
      once(proxy, fault);
      const error: any = await client.write("POST", apiPath(["profiles"]), { name: `p${count++}` }).catch((e) => e);
      expect(error).toBeInstanceOf(ConnectionError);
      expect(error.message).toMatch(message);
      expect(error.message).toMatch(/POST \/1.0\/profiles.*may or may not have been made/);
      expect(proxy.requests).toHaveLength(1);
    },
  );

  faulty("gives up on a server that stays silent", async ({ proxy, client }) => {
    proxy.hook = () => ({ stall: "before" });
    await expect(client.get(profile)).rejects.toThrow(/did not answer within 2 s \(GET \/1.0\/profiles\/default\)/);
  });

  faulty("reads again while the daemon is starting or stopping", async ({ proxy, client }) => {
    once(proxy, { reply: refusal(503, "Daemon is shutting down") });
    expect(await client.get(profile)).toMatchObject({ name: "default" });
  });

  faulty("waits again when a wait is cut", async ({ proxy, client }) => {
    once(proxy, { cut: "after" }, isWait);
    await create(client);
    expect(proxy.writes).toHaveLength(1);
    expect(proxy.requests.filter(isWait)).toHaveLength(2);
  });

  faulty("learns the result when a wait stalls for longer than the server remembers", async ({ proxy }) => {
    const patient = await connectSocket(proxy.socket, { env: {} });
    once(proxy, { stall: "after" }, isWait);
    await patient.write("POST", apiPath(["instances"]), { name: "patient", source: { type: "none" } });
    await patient.close();
    expect(await server.api("GET", "/1.0/instances/patient")).toMatchObject({ status: "Stopped" });
  });

  faulty("does not take a lost cluster member for a failed operation", async ({ proxy, client }) => {
    proxy.hook = ({ url }) =>
      url.startsWith("/1.0/operations/") ? { reply: refusal(500, "Unable to connect to member") } : undefined;
    await expect(create(client)).rejects.toThrow(/cannot tell how operation .* went: Unable to connect to member/);
  });

  // The LXD of Debian 13 answers so.
  faulty("knows a failed operation whose wait ends with a status of 400", async ({ proxy, client }) => {
    proxy.hook = (request) =>
      isWait(request) ? { reply: refusal(400, "The instance is already running") } : undefined;
    const started = client.write("PUT", apiPath(["instances", "guest", "state"]), { action: "start" });
    await expect(started).rejects.toMatchObject({ code: "already-running" });
  });

  faulty("refuses an operation that is not one", async ({ proxy, client }) => {
    once(proxy, { rewrite: (reply) => (reply.body.metadata = {}) });
    await expect(create(client)).rejects.toThrow(/malformed reply in place of an operation/);
  });

  faulty("follows a slow operation across waits, and reports its progress", async ({ proxy, client }) => {
    proxy.hook = () => ({
      rewrite: ({ body }) => {
        if (body.metadata?.status === "Running") body.metadata.metadata = { download_progress: "rootfs: 42% (3MB/s)" };
      },
    });
    const seen: Progress[] = [];
    const body = { command: ["sleep", "2.5"] };
    const onProgress = (progress: Progress) => seen.push(progress);
    const result = await client.write("POST", apiPath(["instances", "guest", "exec"]), body, { onProgress });
    expect(result).toMatchObject({ return: 0 });
    expect(seen).toEqual([{ message: "rootfs: 42% (3MB/s)", percent: 42 }]);
  });

  faulty("does not start a command whose WebSocket is cut", async ({ proxy, client }) => {
    once(proxy, { cut: "before" }, ({ url }) => url.includes("/websocket"));
    const run = exec(client, { project: "default", name: "guest" }, { command: ["touch", "/ran"] });
    await expect(run).rejects.toThrow(/No WebSocket could be opened/);
    expect(await server.sh("guest", "[ -e /ran ] || echo no")).toBe("no");
  });

  faulty("ends a command's wait when the connection is lost for good", async ({ proxy, client }) => {
    const options = { command: ["sh", "-c", "echo up; sleep 600"], onOutput: () => proxy.kill() };
    await expect(exec(client, { project: "default", name: "guest" }, options)).rejects.toBeInstanceOf(ConnectionError);
  });

  test("says that an operation went with the daemon, and carries on with the next daemon", async () => {
    const direct = await connectSocket(server.sandbox.socket, { env: {} });
    const operation = await direct.start(apiPath(["instances", "guest", "exec"]), { command: ["sleep", "600"] });
    await server.sandbox.restartDaemon();
    const settled = direct.waitFor(operation);
    await expect(settled).rejects.toBeInstanceOf(ConnectionError);
    await expect(settled).rejects.toThrow(/no longer knows operation/);
    expect(await direct.get(profile)).toMatchObject({ name: "default" });
    await direct.close();
  });
});

import { Container, type ContainerProps, Network, Profile, type Stack, Volume } from "@lxdcdk/core";
import type { ApplyResult } from "@lxdcdk/lxd";
import { expect, it } from "vitest";
import { untilIdle } from "./promises/survey.js";
import { ALL_CONSENT, Deployer } from "./support/deployer.js";
import { type Fault, type Hook, INTERFACE_VANISHED, type ProxiedRequest, startProxy } from "./support/proxy.js";
import { usually } from "./support/servers.js";

const app =
  (name: string, props: ContainerProps = {}) =>
  (stack: Stack) => {
    const profile = new Profile(stack, `${name}-base`, { rootDisk: { pool: "default" } });
    const mounts = { data: { volume: new Volume(stack, `${name}-data`, { pool: "default" }), path: "/data" } };
    new Container(stack, name, { image: "busybox", profiles: [profile], mounts, ...props });
  };

const answering = (metadata: unknown): Fault => ({ rewrite: ({ body }) => (body.metadata = metadata) });
const NOT_FOUND: Fault = { reply: { status: 404, body: { type: "error", error: "Not found", error_code: 404 } } };
const UNKNOWN = "The change may or may not have been made; the next plan will show.";

const isCreate = ({ method, url }: ProxiedRequest) => method === "POST" && url.startsWith("/1.0/instances?");
const isPowerChange = ({ isWrite, url }: ProxiedRequest) => isWrite && url.includes("/state");
const isVolumeWrite = ({ isWrite, url }: ProxiedRequest) => isWrite && url.includes("/volumes/");
const isAboutOperation = ({ url }: ProxiedRequest) => url.startsWith("/1.0/operations/");

const BROKEN_WRITES: [string, (request: ProxiedRequest) => boolean, Fault, string][] = [
  ["a create never arrives", isCreate, { cut: "before" }, "gave no complete reply"],
  ["the reply to a create is cut", isCreate, { cut: "after" }, "gave no complete reply"],
  ["the reply to a start stalls", isPowerChange, { stall: "after" }, "did not answer within 8 s"],
  [
    "the reply to a volume's create is not JSON",
    isVolumeWrite,
    { rewrite: (reply) => (reply.body = "<") },
    "malformed",
  ],
  ["a create is answered with no operation", isCreate, answering([]), "in place of an operation"],
  ["an operation vanishes", isAboutOperation, NOT_FOUND, "no longer knows operation"],
];

const WRONG_LISTS: [string, unknown][] = [
  ["projects", { default: {} }],
  ["storage-pools", "default"],
  ["networks", [null]],
  ["images", [{ filename: "no fingerprint" }]],
  ["storage-pools/default/volumes/custom", ["/1.0/a/path"]],
  ["profiles", [{ name: "a", devices: { root: null } }]],
  ["instances", [{ name: "a", config: { "user.lxdcdk": 1 } }]],
  ["instances", [{ name: "a", profiles: "default" }]],
];

function failuresOf({ outcomes }: ApplyResult): (string | undefined)[] {
  return outcomes.filter(({ status }) => status === "failed").map(({ reason }) => reason);
}

usually("incus").describeServers("a deploy under faults", (server) => {
  let stacks = 0;
  const direct = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  async function through<T>(hook: Hook, name: string, use: (deployer: Deployer) => Promise<T>, timeout = "") {
    const proxy = await startProxy(server.sandbox);
    proxy.hook = hook;
    try {
      const result = await use(new Deployer({ env: { ...proxy.env, LXDCDK_TIMEOUT: timeout } }, name));
      return { result, writes: proxy.writes };
    } finally {
      await proxy.close();
    }
  }

  // These mostly wait, so they run side by side.
  it.concurrent.each(BROKEN_WRITES)("says so when %s, and the next one finishes", async (_, when, fault, message) => {
    const name = `broken${stacks++}`;
    const hook: Hook = (request) => (when(request) ? fault : undefined);
    const { result } = await through(hook, name, (it) => it.attempt(app(name)), "stall" in fault ? "8" : "");
    expect(result.ok).toBe(false);
    expect(failuresOf(result)).toEqual([expect.stringContaining(message)]);
    expect(failuresOf(result)[0]).toContain(UNKNOWN);

    await untilIdle(server);
    await direct(name).deploy(app(name));
    expect(await server.sh(name, "grep -c ' /data ' /proc/mounts")).toBe("1");
  });

  it.concurrent("names the list that has the wrong shape, and writes nothing", async () => {
    const attempts = WRONG_LISTS.map(async ([list, metadata]) => {
      const hook: Hook = ({ url }) => (url.startsWith(`/1.0/${list}?`) ? answering(metadata) : undefined);
      const { writes } = await through(hook, "shapes", (it) =>
        expect(it.attempt(app("shapes"))).rejects.toThrow(`sent a reply of the wrong shape (GET /1.0/${list}).`),
      );
      expect(writes).toEqual([]);
    });
    await Promise.all(attempts);
  });

  it.concurrent("never writes back a resource that it could not read", async () => {
    await server.api("POST", "/1.0/profiles", { name: "theirs", config: { "user.kept": "1" } });
    const define = (stack: Stack) => new Profile(stack, "theirs");
    const hook: Hook = ({ url }) => (url.startsWith("/1.0/profiles/theirs") ? answering({}) : undefined);
    const { result, writes } = await through(hook, "blank", (it) => it.attempt(define, ALL_CONSENT));
    expect([failuresOf(result), writes]).toEqual([[expect.stringContaining("wrong shape")], []]);
    await direct("blank").deploy(define, ALL_CONSENT);
    expect((await server.api("GET", "/1.0/profiles/theirs")).config).toMatchObject({ "user.kept": "1" });
  });

  it.concurrent("asks again for a bridge that failed because some other interface went meanwhile", async () => {
    const failed = new Set<string>();
    const hook: Hook = ({ isWrite, method }) => {
      if (!isWrite || failed.has(method)) return undefined;
      failed.add(method);
      return { reply: INTERFACE_VANISHED };
    };
    await through(hook, "racy", async (it) => {
      await it.deploy((stack) => new Network(stack, "racybr", { ipv4: "none", ipv6: "none" }));
      await it.destroy();
    });
    expect([...failed]).toEqual(["POST", "PUT", "DELETE"]);
  });

  it.concurrent("renames a bridge back, and again, if it was renamed but not brought up", async () => {
    const bridge = (name: string) => (stack: Stack) => new Network(stack, "br", { name, ipv4: "none", ipv6: "none" });
    const renames: string[] = [];
    const hook: Hook = ({ method, body }) =>
      method === "POST" && renames.push(body.name) === 1
        ? { rewrite: (reply) => Object.assign(reply, INTERFACE_VANISHED) }
        : undefined;
    await direct("renamed").deploy(bridge("formerbr"));
    await through(hook, "renamed", (it) => it.deploy(bridge("latterbr")));
    expect(renames.slice(0, 3)).toEqual(["latterbr", "formerbr", "latterbr"]);
    await direct("renamed").destroy();
  });

  it("gets through when every read is broken the first time", async () => {
    const faults: Fault[] = [{ cut: "after" }, { rewrite: (reply) => (reply.body = '{"type":') }];
    const seen = new Set<string>();
    const hook: Hook = ({ isWrite, url }) =>
      isWrite || seen.has(url) ? undefined : faults[seen.add(url).size % faults.length];
    const { result } = await through(hook, "flaky", (it) => it.attempt(app("flaky")));
    expect([result.ok, failuresOf(result), seen.size > 8]).toEqual([true, [], true]);
    expect((await direct("flaky").plan(app("flaky"))).changes).toEqual([]);
  });

  it("says that the daemon restarted in the middle of a rebuild, and the next one finishes", async () => {
    const { target } = await server.api("GET", "/1.0/images/aliases/busybox");
    await server.api("POST", "/1.0/images/aliases", { name: "next", target });
    await direct("restart").deploy(app("restart"));
    await server.sh("restart", "echo kept >/data/file; touch /old");

    const next = app("restart", { image: "next" });
    const restart: Fault = { rewrite: () => server.sandbox.restartDaemon() };
    const hook: Hook = ({ method }) => (method === "POST" ? restart : undefined);
    const { result } = await through(hook, "restart", (it) => it.attempt(next, ALL_CONSENT));
    expect(failuresOf(result)).toEqual([expect.stringContaining("as happens when it restarts")]);

    await direct("restart").deploy(next, ALL_CONSENT);
    expect(await server.sh("restart", "cat /data/file; test ! -e /old")).toBe("kept");
    expect(await server.api("GET", "/1.0/instances")).not.toContainEqual(expect.stringContaining("lxdcdk-"));
  });
});

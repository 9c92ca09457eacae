import { GuestFile, Network, Profile, Project, type Stack, StoragePool, Volume } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { ALL_CONSENT, type Define, expectSuccess } from "./support/deployer.js";
import { refusal } from "./support/pretending.js";
import type { Fault, FaultProxy, ProxiedRequest } from "./support/proxy.js";
import { usually } from "./support/servers.js";
import { container, instanceNames, instanceOn, watched } from "./support/shortcuts.js";
import { identityOf } from "./support/witness.js";

const NOTHING: Define = () => {};
const TIMED_OUT = 'Failed shutting down instance, status is "Running": context deadline exceeded';
const LINK_SHOW = "Failed to delete bridge children interfaces: Failed to run: ip -d -j link show veth0: exit status";

/** Refuses the first requests that match, before they reach the daemon. Returns a count of the refusals left. */
function refuse(proxy: FaultProxy, matches: (request: ProxiedRequest) => boolean, fault: Fault, times = 1) {
  let left = times;
  proxy.hook = (request) => {
    if (left === 0 || !matches(request)) return undefined;
    left--;
    return fault;
  };
  return () => left;
}

usually("lxd").describeServers("a deploy on a busy server", (server) => {
  const setState = (name: string, change: object) => server.api("PUT", `/1.0/instances/${name}/state`, change);
  const kill = (name: string) => setState(name, { action: "stop", force: true });

  /**
   * Kills the guest at the first state change that matches, and fails that request. The next reads show the statuses
   * that the daemon goes through as it cleans up, and until they are used up the instance takes no write.
   */
  function stopsMeanwhile(proxy: FaultProxy, name: string, matches: (change: any) => boolean, reason: string) {
    let statuses: string[] | undefined;
    const early: string[] = [];
    proxy.hook = async ({ method, url, body, isWrite }) => {
      const path = url.split("?")[0];
      if (!statuses && isWrite && path === `/1.0/instances/${name}/state` && matches(body)) {
        // The daemon can report its own kill as failed, when the guest is gone before it looks again.
        if ((await instanceOn(server, name)).status !== "Stopped")
          await kill(name).catch(({ message }) => expect(message).toContain("not running"));
        statuses = ["Running", "Stopped", "Running", "Error", "Running"];
        return refusal(400, reason);
      }
      if (!statuses?.length || !path?.startsWith(`/1.0/instances/${name}`)) return undefined;
      if (isWrite) {
        early.push(`${method} ${path}`);
        return refusal(400, "Instance is running");
      }
      if (path.endsWith("/state")) return refusal(500, "Invalid PID '�'");
      const status = statuses.shift();
      return { rewrite: ({ body }) => Object.assign(body.metadata, { status }) };
    };
    return () => expect({ statuses, early }).toEqual({ statuses: [], early: [] });
  }

  it.concurrent("counts a guest as stopped that stops just as its time is up", async (test) => {
    const [app, proxy] = await watched(server, "late", test);
    await app.deploy(container("late"));
    const expectAwaited = stopsMeanwhile(proxy, "late", ({ action }) => action === "stop", TIMED_OUT);
    await app.deploy(container("late", { running: false }), ALL_CONSENT);
    expectAwaited();
    expect((await instanceOn(server, "late")).status).toBe("Stopped");
  });

  it.concurrent("deletes a guest that stops just before it is killed", async (test) => {
    const [app, proxy] = await watched(server, "doomed", test);
    await app.deploy(container("doomed"));
    const expectAwaited = stopsMeanwhile(proxy, "doomed", ({ force }) => force, "container is not running");
    const { hook } = proxy;
    proxy.hook = (request) =>
      request.body?.action === "stop" && !request.body.force ? refusal(400, TIMED_OUT) : hook?.(request);
    await app.deploy(NOTHING, ALL_CONSENT);
    expectAwaited();
    expect(await instanceNames(server)).not.toContain("doomed");
  });

  it.concurrent("lists the operations once for all deletes, and again only for a guest that has one", async (test) => {
    const [app, proxy] = await watched(server, "several", test);
    await app.deploy((stack) => ["one", "two", "held"].map((name) => container(name, { running: false })(stack)));
    const stop = { class: "task", status_code: 103, resources: { instances: ["/1.0/instances/held"] } };
    const seen: string[] = [];
    proxy.hook = ({ method, url }) => {
      if (method === "DELETE" && url.startsWith("/1.0/instances/held")) seen.push("delete");
      if (!url.startsWith("/1.0/operations?")) return undefined;
      const running = seen.push("list") < 3 ? [stop] : [];
      return { rewrite: ({ body }) => Object.assign(body, { metadata: { running } }) };
    };
    await app.deploy(NOTHING, ALL_CONSENT);
    expect(seen).toEqual(["list", "list", "list", "delete"]);
  });

  it.concurrent("plans only once the stop has ended that an earlier deploy began for a rename", async (test) => {
    const [app, proxy] = await watched(server, "moving", test);
    await app.deploy(container("moving"));
    const renamed = container("moving", { name: "moved" });
    refuse(proxy, ({ body }) => body?.action === "stop", refusal(400, TIMED_OUT));
    expect((await app.attempt(renamed, ALL_CONSENT)).ok).toBe(false);
    let lists = 0;
    proxy.hook = ({ url }) => {
      if (!url.startsWith("/1.0/operations?")) return undefined;
      const running = ++lists < 3 ? [{ class: "task", status_code: 103, description: "Stopping instance" }] : [];
      return { rewrite: ({ body }) => Object.assign(body, { metadata: { running } }) };
    };
    await app.plan(renamed);
    expect(lists).toBe(3);
  });

  it.concurrent("plans only once the stop has ended that an earlier deploy began for a volume", async (test) => {
    const [app, proxy] = await watched(server, "paused", test);
    const define = (name: string) => (stack: Stack) => {
      const volume = new Volume(stack, "data", { name, pool: "default" });
      container("paused", { mounts: { data: { volume, path: "/data" } } })(stack);
    };
    await app.deploy(define("paused1"));
    refuse(proxy, ({ body }) => body?.action === "stop", refusal(400, TIMED_OUT));
    expect((await app.attempt(define("paused2"), ALL_CONSENT)).ok).toBe(false);
    let lists = 0;
    proxy.hook = ({ url }) => {
      if (!url.startsWith("/1.0/operations?")) return undefined;
      const resources = { instances: [`/1.0/instances/${++lists < 3 ? "paused" : "another"}`] };
      const running = [{ class: "task", status_code: 103, description: "Stopping instance", resources }];
      return { rewrite: ({ body }) => Object.assign(body, { metadata: { running } }) };
    };
    await app.plan(define("paused2"));
    expect(lists).toBe(3);
  });

  /** Cuts a deploy off after its request to create an instance, and waits until the server lists that instance. */
  const killDuringCreate = async (proxy: FaultProxy, name: string, deploy: () => Promise<{ ok: boolean }>) => {
    proxy.hook = ({ method, url }) =>
      method === "POST" && url.startsWith("/1.0/instances?") ? { cut: "after", stayDead: true } : undefined;
    expect((await deploy()).ok).toBe(false);
    proxy.reset();
    const listed = () => server.api("GET", "/1.0/instances?all-projects=true").then(JSON.stringify);
    await expect.poll(listed, { timeout: 30_000 }).toContain(`/instances/${name}`);
  };

  /** Has the server list no instance, and a create in this project, until its operations are listed for the third time. */
  const hideWhileCreating = (proxy: FaultProxy, project: string, description: string) => {
    const seen = { lists: 0 };
    const task = (id: string, ms: number) => ({
      ...{ id, class: "task", status_code: 103, description },
      created_at: new Date(Date.now() + ms).toISOString(),
    });
    proxy.hook = ({ url }) => {
      if (url.startsWith("/1.0/instances?") && seen.lists < 3)
        return { rewrite: ({ body }) => Object.assign(body, { metadata: [] }) };
      if (!url.startsWith(`/1.0/operations?project=${project}&`) || ++seen.lists > 3) return undefined;
      // Only "own" can be the killed deploy's.
      const others = [task("before the lease", -600_000), task("after the lease", 60_000)];
      const running = [...others, task(seen.lists < 3 ? "own" : "during the wait", 0)];
      return { rewrite: ({ body }) => Object.assign(body, { metadata: { running } }) };
    };
    return seen;
  };

  it.concurrent("plans only once the create has ended that a killed deploy began, and says so", async (test) => {
    const [app, proxy] = await watched(server, "unlisted", test);
    await killDuringCreate(proxy, "unlisted", () => app.attempt(container("unlisted")));
    const seen = hideWhileCreating(proxy, "default", "Creating instance");
    const notices: string[] = [];
    const { changes } = await app.plan(NOTHING, { onWait: ({ message }) => notices.push(message) });
    expect([seen.lists, changes.map(({ action }) => action)]).toEqual([3, ["delete"]]);
    expect(notices).toEqual([expect.stringContaining("still creating")]);
    await app.deploy(container("unlisted"));
    expect((await instanceOn(server, "unlisted")).status).toBe("Running");
  });

  it.concurrent("waits for the create of a deploy that was killed after this plan was made", async (test) => {
    const [app, proxy] = await watched(server, "overtaken", test);
    let seen = { lists: 0 };
    const result = await app.attemptAfter(container("overtaken"), async () => {
      await killDuringCreate(proxy, "overtaken", () => app.attempt(container("overtaken")));
      seen = hideWhileCreating(proxy, "default", "Creating instance");
    });
    expect(seen.lists).toBeGreaterThanOrEqual(3);
    // The plan that is made under the lease knows of the instance, so nothing fails on its name.
    expect(JSON.stringify(result.outcomes)).not.toMatch(/already exists|made by someone else/);
    await app.deploy(container("overtaken"));
    expect((await instanceOn(server, "overtaken")).status).toBe("Running");
  });

  it.concurrent("destroys an instance that a killed deploy was copying into another project", async (test) => {
    const [app, proxy] = await watched(server, "elsewhere", test);
    const define = (stack: Stack) => {
      const project = new Project(stack, "apart", { features: { images: false, profiles: false } });
      container("elsewhere", { project })(stack);
    };
    await killDuringCreate(proxy, "elsewhere", () => app.attempt(define));
    hideWhileCreating(proxy, "apart", "Copying instance");
    await app.destroy();
    expect(await server.api("GET", "/1.0/projects")).not.toContain("/1.0/projects/apart");
  });

  it.concurrent("opens a broken connection to a guest's files again, unless it may have written", async (test) => {
    const [app, proxy] = await watched(server, "helper", test);
    const define = (content: string) => (stack: Stack) =>
      new GuestFile(container("helper")(stack), "motd", { path: "/etc/motd", content });
    /** Breaks the next connections in these ways, and returns the faults that are still to come. */
    const breakNext = (...faults: Fault[]) => {
      proxy.hook = ({ url }) => (url.includes("/sftp?") ? faults.shift() : undefined);
      return faults;
    };
    const [opening, handshake, firstRead] = [{ cut: "before" } as const, { cutAtMessage: 1 }, { cutAtMessage: 2 }];
    await app.deploy(define("one"));

    const inPlan = breakNext(handshake, firstRead);
    expect([(await app.plan(define("one"))).changes, inPlan]).toEqual([[], []]);
    breakNext(firstRead, firstRead, firstRead);
    await expect(app.plan(define("one"))).rejects.toThrow(/files broke\.$/);

    expectSuccess(await app.attemptAfter(define("two"), async () => breakNext(opening, handshake)));
    expect(await server.sh("helper", "cat /etc/motd")).toBe("two");
    const { outcomes } = await app.attemptAfter(define("three"), async () => breakNext({ cutAtMessage: 6 }));
    expect(outcomes.map(({ reason }) => reason)).toEqual([expect.stringMatching(/files broke.*may or may not/s)]);
  });

  it.concurrent("still fails for a guest that does not stop", async (test) => {
    const [app, proxy] = await watched(server, "stubborn", test);
    await app.deploy(container("stubborn"));
    refuse(proxy, ({ body }) => body?.action === "stop", refusal(400, TIMED_OUT), Number.POSITIVE_INFINITY);
    const { outcomes } = await app.attempt(container("stubborn", { running: false }), ALL_CONSENT);
    expect(outcomes).toMatchObject([{ status: "failed", reason: expect.stringContaining("is still running") }]);
    await app.deploy(container("stubborn"));
  });

  it.concurrent("starts a guest once the cleanup after its stop has ended", async (test) => {
    const [app, proxy] = await watched(server, "early", test);
    await app.deploy(container("early", { running: false }));
    const isStart = ({ action }: any) => action === "start";
    const expectAwaited = stopsMeanwhile(proxy, "early", isStart, "The instance is already running");
    await app.deploy(container("early"));
    expectAwaited();
    expect(await server.sh("early", "echo up")).toBe("up");
  });

  it.concurrent("starts an ephemeral guest that stopped too late for its restart", async (test) => {
    const [app, proxy] = await watched(server, "brief", test);
    const version = (VERSION: number) => container("brief", { ephemeral: true, environment: { VERSION } });
    await app.deploy(version(1));
    // A restart clears the flag before it stops the guest, and sets it again when it returns.
    proxy.hook = async ({ body }) => {
      if (body?.action !== "restart") return undefined;
      const instance = await instanceOn(server, "brief");
      await server.api("PUT", "/1.0/instances/brief", { ...instance, ephemeral: false });
      await kill("brief");
      await server.api("PUT", "/1.0/instances/brief", { ...(await instanceOn(server, "brief")), ephemeral: true });
      return refusal(400, TIMED_OUT);
    };
    await app.deploy(version(2), ALL_CONSENT);
    expect(await server.sh("brief", "cat /proc/1/environ")).toContain("VERSION=2\0");
  });

  it.concurrent.for(["unfreeze", "stop"])("runs a frozen guest that someone else told to %s", async (action, test) => {
    const name = `frozen-${action}`;
    const [app, proxy] = await watched(server, name, test);
    await app.deploy(container(name));
    await setState(name, { action: "freeze" });
    proxy.hook = async ({ body }) =>
      void (body?.action === "unfreeze" && (await setState(name, { action, force: true })));
    await app.deploy(container(name));
    expect(await server.sh(name, "echo up")).toBe("up");
  });

  it.concurrent("waits to start, stop and delete an instance that is busy", async (test) => {
    const [app, proxy] = await watched(server, "taken", test);
    const busy = refusal(500, 'Instance is busy running a "restore" operation');
    const isChange = (action: string) => (request: ProxiedRequest) => request.body?.action === action;
    for (const [define, matches, times] of [
      [container("taken"), isChange("start"), 10],
      [container("taken", { running: false }), isChange("stop"), 10],
      [NOTHING, ({ method }: ProxiedRequest) => method === "DELETE", 10],
    ] as const) {
      const left = refuse(proxy, matches, busy, times);
      await app.deploy(define, ALL_CONSENT);
      expect(left()).toBe(0);
    }
  });

  it.concurrent("does not stop an instance that took the place of the busy one", async (test) => {
    const [app, proxy] = await watched(server, "swapped", test);
    await app.deploy(container("swapped"));
    let stranger: unknown;
    proxy.hook = async ({ body }) => {
      if (body?.action !== "stop" || (stranger && proxy.writes.length > 8)) return undefined;
      if (!stranger) {
        await server.cli("delete", "--force", "swapped");
        await server.cli("launch", "busybox", "swapped");
        stranger = await identityOf(server, "swapped");
      }
      return refusal(500, 'Instance is busy running a "delete" operation');
    };
    proxy.requests = [];
    const { outcomes } = await app.attempt(NOTHING, ALL_CONSENT);
    expect(outcomes).toMatchObject([{ status: "failed", reason: expect.stringContaining("another owner") }]);
    expect(await identityOf(server, "swapped")).toEqual(stranger);
    expect((await app.plan(NOTHING)).changes).toEqual([]);
  });

  it.concurrent("gets through when the database is locked for each request once", async (test) => {
    const [app, proxy] = await watched(server, "locked", test);
    const seen = new Set<string>();
    proxy.hook = ({ method, url }) => {
      if (url === "/1.0" || seen.has(`${method} ${url}`)) return undefined;
      seen.add(`${method} ${url}`);
      return refusal(500, "Failed to begin transaction: database is locked");
    };
    for (const name of ["locked1", "locked2"]) await app.deploy((stack) => new Profile(stack, "base", { name }));
    await app.destroy();
    expect([...seen]).toContain("DELETE /1.0/profiles/locked2?project=default");
  });

  it.concurrent("sets an instance's keys in one request, and leaves the rest of it as it is", async (test) => {
    const [app, proxy] = await watched(server, "patched", test);
    const props = { running: false, description: "kept", devices: { gone: { type: "none" } } } as const;
    const requestsOf = async (more: object) => {
      proxy.reset();
      await app.deploy(container("patched", { ...props, ...more }));
      return proxy.writes.map(({ method }) => method);
    };
    await requestsOf({ config: { "user.a": "1" } });
    const { config, devices, profiles } = await instanceOn(server, "patched");

    expect(await requestsOf({ config: { "user.a": "2", "user.b": "1" } })).toEqual(["PATCH"]);
    expect(await instanceOn(server, "patched")).toMatchObject({
      ...{ description: "kept", devices, profiles },
      config: { ...config, "user.a": "2", "user.b": "1", "user.lxdcdk": expect.stringContaining("user.b") },
    });
    // A PATCH would keep what its body leaves out.
    expect(await requestsOf({ config: { "user.a": "3" } })).toEqual(["PUT"]);
    expect(await requestsOf({ config: { "user.a": "4" }, devices: {} })).toEqual(["PUT"]);
    const last = await instanceOn(server, "patched");
    expect([last.config["user.b"], last.devices]).toEqual([undefined, {}]);
  });

  it.concurrent("updates an instance while one of its snapshots is renamed or deleted", async (test) => {
    const [app, proxy] = await watched(server, "backup", test);
    const version = (value: number) => container("backup", { running: false, config: { "user.value": value } });
    const isUpdate = ({ method, url }: ProxiedRequest) =>
      method === "PATCH" && url.startsWith("/1.0/instances/backup?");
    const failure = (reason: string) => refusal(500, `Failed to write backup file: Instance snapshot record ${reason}`);
    await app.deploy(version(1));

    const left = refuse(proxy, isUpdate, failure("count doesn't match instance snapshot volume record count"), 2);
    await app.deploy(version(2));
    expect(left()).toBe(0);

    // The daemon saves the update before it writes the backup file.
    proxy.hook = async (request) => {
      if (!isUpdate(request)) return undefined;
      proxy.hook = undefined;
      await server.api(request.method, request.url, request.body);
      return failure('missing for "backup/renamed"');
    };
    await app.deploy(version(3));
    expect(proxy.hook).toBeUndefined();
  });

  it.concurrent.for([
    ["gone1", `${LINK_SHOW} 1 (Device "veth0" does not exist.)`],
    ["gone2", `${LINK_SHOW} 1 (RTNETLINK answers: No such device)`],
    ["gone3", `${LINK_SHOW} 255 (Cannot send link get request: No such device)`],
    ["gone4", "Failed to delete bridge children interfaces: Failed to decode JSON link representation: EOF"],
  ] as const)("deletes bridge %s while other interfaces go: %s", async ([name, reason], test) => {
    const [app, proxy] = await watched(server, name, test);
    await app.deploy((stack) => new Network(stack, name, { ipv4: "none", ipv6: "none" }));
    const left = refuse(proxy, ({ method }) => method === "DELETE", refusal(500, reason), 5);
    await app.destroy();
    expect(left()).toBe(0);
  });

  it.concurrent("reads a list again when one of its items was deleted meanwhile", async (test) => {
    const [app, proxy] = await watched(server, "lists", test);
    const define = (stack: Stack) => {
      new Volume(stack, "listed", { pool: new StoragePool(stack, "pool", { name: "listed", driver: "dir" }) });
      new Profile(stack, "base", { name: "listed" });
    };
    await app.deploy(define);
    for (const [list, reason] of [
      ["storage-pools", "Storage pool not found"],
      ["storage-pools/listed/volumes/custom", "Instance not found"],
      ["profiles", "Profile not found"],
    ] as const) {
      const left = refuse(proxy, ({ url }) => url.startsWith(`/1.0/${list}?`), refusal(404, reason), 2);
      expect([(await app.plan(define)).changes, left()]).toEqual([[], 0]);
    }
  });

  it.concurrent("starts containers that share a new volume without shifting its owners twice", async (test) => {
    const [app] = await watched(server, "shifted", test);
    const names = ["shifted1", "shifted2", "shifted3"];
    await app.deploy((stack) => {
      const mount = (id: string) => ({
        volume: new Volume(stack, `shifted-${id}`, { pool: "default" }),
        path: `/${id}`,
      });
      const mounts = { a: mount("a"), b: mount("b"), c: mount("c") };
      for (const name of names) container(name, { mounts })(stack);
    });
    expect(await server.sh("shifted1", "stat -c %u /a /b /c | xargs")).toBe("0 0 0");
  });

  it.concurrent("rebuilds an instance on which a deploy that was cut off recorded its intent after the plan", async (test) => {
    const [app] = await watched(server, "late", test);
    await app.deploy(container("late"));
    const recordIntent = async () => {
      const marker = JSON.parse((await instanceOn(server, "late")).config["user.lxdcdk"]);
      const config = { "user.lxdcdk": JSON.stringify({ ...marker, unfinished: { boot: "again" } }) };
      await server.api("PATCH", "/1.0/instances/late", { config });
    };
    expectSuccess(await app.attemptAfter(container("late"), recordIntent, { replace: ["late/late"], ...ALL_CONSENT }));
    expect((await app.plan(container("late"))).changes).toEqual([]);
  });
});

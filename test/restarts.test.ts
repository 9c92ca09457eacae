import { CloudInit, type ContainerProps, GuestFile, Profile, type Stack, Volume } from "@lxdcdk/core";
import { ConsentError, type Plan } from "@lxdcdk/lxd";
import { expect, it } from "vitest";
import { Deployer, summaryOf } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { container, instanceOn, watched } from "./support/shortcuts.js";
import { exists, identityOf } from "./support/witness.js";

const waiting = ({ pendingRestarts }: Pick<Plan, "pendingRestarts">): string[] =>
  pendingRestarts.map(({ name, path, fields }) => `${name} (${path}): ${fields}`).sort();

usually("incus").describeServers("restarts", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  const isPrivileged = async (name: string) => /^\s*0\s+0\s/.test(await server.sh(name, "cat /proc/1/uid_map"));

  it.concurrent("remembers a pending restart until anyone restarts the container", async () => {
    const app = deployer("pending");
    await app.deploy(container("waits"));
    const before = await identityOf(server, "waits");
    const privileged = container("waits", { privileged: true, limits: { cpu: 1 } });
    const result = await app.deploy(privileged);
    expect(summaryOf(result.plan)).toEqual(["update pending/waits next-boot"]);
    const expected = ["waits (pending/waits): security.privileged"];
    expect([result.plan, result, await app.plan(privileged)].map(waiting)).toEqual([expected, expected, expected]);
    expect([await identityOf(server, "waits"), await isPrivileged("waits")]).toEqual([before, false]);

    await server.cli("restart", "waits");
    expect(await app.plan(privileged, { restart: ["**"] })).toMatchObject({ changes: [], pendingRestarts: [] });
    expect(await isPrivileged("waits")).toBe(true);
  });

  it.concurrent("names every running container that a profile's change reaches, and restarts only its own", async () => {
    const define = (privileged: boolean) => (stack: Stack) => {
      const profile = new Profile(stack, "common", { config: privileged ? { "security.privileged": true } : {} });
      const profiles = ["default", profile];
      container("owned", { profiles })(stack);
      container("overrides", { profiles, privileged: false })(stack);
      container("asleep", { profiles, running: false })(stack);
    };
    const app = deployer("reach");
    await app.deploy(define(false));
    await server.cli("launch", "busybox", "foreign", "--profile", "default", "--profile", "common");
    const identities = () => Promise.all(["owned", "overrides", "foreign"].map((name) => identityOf(server, name)));
    const before = await identities();

    const { plan } = await app.deploy(define(true));
    expect(summaryOf(plan)).toEqual(["update reach/common next-boot"]);
    const reached = plan.changes[0]?.reaches.map(({ name, path, impact }) => `${name} (${path}): ${impact}`);
    expect(reached?.sort()).toEqual(["foreign (null): next-boot", "owned (reach/owned): next-boot"]);
    const both = ["foreign (null): security.privileged", "owned (reach/owned): security.privileged"];
    expect([plan, await app.plan(define(true))].map(waiting)).toEqual([both, both]);
    expect(await identities()).toEqual(before);

    const restarted = await app.deploy(define(true), { restart: ["**"] });
    expect(summaryOf(restarted.plan)).toEqual(["restart reach/owned restart"]);
    expect([restarted, await app.plan(define(true))].map(waiting)).toEqual([[both[0]], [both[0]]]);
    expect((await identities()).slice(1)).toEqual(before.slice(1));
    expect([await isPrivileged("owned"), await isPrivileged("foreign")]).toEqual([true, false]);

    await server.cli("stop", "--force", "foreign");
    expect(waiting(await app.plan(define(true)))).toEqual([]);
  });

  it.concurrent("renames a running container only with consent, after a clean stop", async (test) => {
    const [app, proxy] = await watched(server, "renamed", test);
    const define = (name: string) => (stack: Stack) => {
      new Profile(stack, "alongside", { description: name });
      const web = container("web", { name })(stack);
      new GuestFile(web, "hook", { path: "/etc/rc.shutdown", content: "echo clean >/stopped" });
    };
    await app.deploy(define("before"));
    const before = await identityOf(server, "before");
    proxy.reset();
    await expect(app.attempt(define("after"), { restart: ["renamed/other"] })).rejects.toThrow(ConsentError);
    expect(proxy.writes).toEqual([]);

    const { plan } = await app.deploy(define("after"), { restart: ["renamed/web"] });
    expect(summaryOf(plan)).toEqual(["rename renamed/web restart", "update renamed/alongside none"]);
    expect(await identityOf(server, "after")).toMatchObject({ container: before.container, mac: before.mac });
    expect(await server.sh("after", "cat /stopped")).toBe("clean");
    expect(await exists(server, "/1.0/instances/before")).toBe(false);
  });

  it.concurrent("stops a container before another volume comes under its mount, also from a profile", async () => {
    const define = (source: string) => (stack: Stack) => {
      for (const name of ["blue", "green"]) new Volume(stack, name, { pool: "default" });
      const mounts = { data: { volume: source, pool: "default", path: "/data" } };
      container("direct", { mounts })(stack);
      container("inherits", { profiles: ["default", new Profile(stack, "storage", { mounts })] })(stack);
    };
    const app = deployer("swap");
    await app.deploy(define("blue"));
    for (const name of ["direct", "inherits"]) await server.sh(name, `echo touch /data/${name} >/etc/rc.shutdown`);
    const { plan } = await app.deploy(define("green"), { restart: ["swap/direct", "swap/inherits"] });
    expect(plan.changes.filter(({ needs }) => needs.length > 0).map(({ name }) => name)).toEqual([
      "direct",
      "inherits",
    ]);
    expect(await server.sh("inherits", "ls /data")).toBe("");
    expect((await instanceOn(server, "inherits")).devices).toEqual({});
    const blue = `${server.sandbox.dir}/server/storage-pools/default/custom/default_blue`;
    expect(await server.sandbox.run(["ls", blue])).toBe("direct\ninherits\n");
  });

  it.concurrent("restarts an ephemeral container without losing it, and calls stopping it a loss of data", async () => {
    const define = (props: ContainerProps) => container("fleeting", { ephemeral: true, ...props });
    const app = deployer("ephemeral");
    await app.deploy(define({}));
    const before = await identityOf(server, "fleeting");
    await app.deploy(define({ privileged: true }), { restart: ["**"] });
    expect((await identityOf(server, "fleeting")).container).toBe(before.container);
    expect(await isPrivileged("fleeting")).toBe(true);
    const renamed = await app.deploy(define({ name: "gone" }), { allowDataLoss: ["**"] });
    expect(summaryOf(renamed.plan)).toEqual(["replace ephemeral/fleeting data-loss"]);
  });

  it.concurrent("leaves an unmanaged container running, and takes Ready for running", async () => {
    const app = deployer("manual");
    await app.deploy(container("manual", { running: "unmanaged" }));
    expect((await instanceOn(server, "manual")).status).toBe("Stopped");
    await server.cli("start", "manual");
    const before = await identityOf(server, "manual");
    const { plan } = await app.deploy(container("manual", { running: "unmanaged", limits: { processes: 200 } }));
    expect(summaryOf(plan)).toEqual(["update manual/manual live"]);

    // What the server records when a guest reports that it is ready. LXD 5.0 has no such state.
    if ((await server.api("GET", "/1.0")).api_extensions.includes("instance_ready_state")) {
      await server.cli("config", "set", "manual", "volatile.last_state.ready=true");
      expect((await instanceOn(server, "manual")).status).toBe("Ready");
    }
    const ready = await app.deploy(container("manual", { limits: { processes: 300 } }));
    expect(ready.plan.changes.flatMap(({ fields }) => fields)).toMatchObject([{ after: "300", impact: "live" }]);
    expect(await identityOf(server, "manual")).toEqual(before);
  });

  it.concurrent("asks again when a guest misses the request to stop, and never kills one that holds data", async () => {
    const app = deployer("deaf");
    // As an init system does while it is starting, this one lets signals pass. It heeds only the third.
    const init = "trap 'test $((++asked)) = 3 && exit' PWR 37; while :; do sleep 1 & wait $!; done";
    const define = (props: ContainerProps) => (stack: Stack) => {
      const deaf = container("deaf", { config: { "raw.lxc": "lxc.init.cmd=/bin/sh /init" }, ...props })(stack);
      new GuestFile(deaf, "init", { path: "/init", content: init });
    };
    await app.deploy(define({ running: false }));
    await app.deploy(define({}));
    await app.deploy(define({ running: false }));
    expect((await instanceOn(server, "deaf")).status).toBe("Stopped");

    await app.deploy(define({}));
    const { outcomes } = await app.attempt(define({ running: false, stopTimeout: 1 }));
    expect(outcomes[0]?.reason).toContain("did not stop within 1 s, and is still running");
    expect((await instanceOn(server, "deaf")).status).toBe("Running");
  });

  it.concurrent("restarts one at a time, and goes no further than one that does not get healthy, in any run", async (test) => {
    const names = ["etcd1", "etcd2", "etcd3"];
    const define =
      (version: string, timeout = 60) =>
      (stack: Stack) => {
        for (const name of names) {
          const waitFor = { command: ["test", "!", "-e", "/sick"], timeout: name === "etcd2" ? timeout : 60 };
          container(name, { environment: { VERSION: version }, waitFor })(stack);
        }
      };
    const [app, proxy] = await watched(server, "quorum", test);
    await app.deploy(define("1"));
    await server.sh("etcd2", "touch /sick");
    const third = await identityOf(server, "etcd3");
    const steps = () =>
      proxy.writes
        .filter(({ url }) => /\/(state|exec)/.test(url))
        .map(({ url, body }) => `${body.action ?? "check"} ${url.split("/")[3]}`)
        .filter((step, index, all) => step !== all[index - 1]);
    const statuses = async (only?: string[]) => {
      proxy.reset();
      const { outcomes } = await app.attempt(define("2", 1), { restart: ["**"], only });
      return outcomes.map(({ change, status }) => `${change.name} ${status}`);
    };

    expect(await statuses()).toEqual(["etcd1 done", "etcd2 failed", "etcd3 skipped"]);
    expect(steps()).toEqual(["etcd1", "etcd2"].flatMap((name) => [`stop ${name}`, `start ${name}`, `check ${name}`]));
    expect(await statuses(["quorum/etcd3"])).toEqual(["etcd2 failed", "etcd3 skipped"]);
    expect(steps()).toEqual(["check etcd2"]);
    expect(await identityOf(server, "etcd3")).toEqual(third);

    await server.sh("etcd2", "rm /sick");
    proxy.reset();
    expect((await app.deploy(define("2"), { restart: ["**"] })).pendingRestarts).toEqual([]);
    expect(steps()).toEqual(["check etcd2", "stop etcd3", "start etcd3", "check etcd3"]);
  });

  it.concurrent("does not call a profile clean until a container that rejected its new device has it", async () => {
    const define = (proxies: ContainerProps["proxies"]) => (stack: Stack) =>
      container("picky", { profiles: ["default", new Profile(stack, "gains", { proxies })] })(stack);
    const app = deployer("rejected");
    await app.deploy(define({}));
    await server.sh("picky", "httpd -p 127.0.0.1:80");
    const gained = define({ extra: { bind: "instance", listen: "tcp:127.0.0.1:80", connect: "tcp:127.0.0.1:81" } });
    for (const _run of [1, 2]) {
      expect((await app.attempt(gained)).outcomes).toMatchObject([
        { change: { name: "gains" }, status: "failed", reason: expect.stringContaining("picky") },
      ]);
    }
    await server.sh("picky", "killall httpd");
    await app.deploy(gained);
    expect(await server.sh("picky", "pidof httpd || netstat -ltn")).toContain("127.0.0.1:80");
  });

  it.concurrent("lists as pending only what a deploy has written", async () => {
    const define = (config: ContainerProps["config"], network?: string) => (stack: Stack) => {
      const profiles = [
        "default",
        new Profile(stack, "refused", { config: { ...config, "cloud-init.network-config": network } }),
      ];
      container("unwritten", { profiles, environment: config && { A: "b" } })(stack);
    };
    const app = deployer("unwritten");
    await app.deploy(define(undefined));
    const { plan, outcomes, pendingRestarts } = await app.attempt(define({ "security.nesting": true }, "nonsense"));
    expect(plan.pendingRestarts).toMatchObject([
      { fields: expect.arrayContaining(["environment.A", "security.nesting"]) },
    ]);
    expect([outcomes.map(({ status }) => status), pendingRestarts]).toEqual([["failed", "skipped"], []]);
  });

  it.concurrent("promises no second run of cloud-init where the image seeds it from templates", async () => {
    const define = (text: string, onChange?: "restart" | "rebuild") => (stack: Stack) =>
      new CloudInit(container("seeded")(stack), "init", { userData: { runcmd: [text] }, onChange });
    const app = deployer("seeded");
    await app.deploy(define("one"));
    expect(summaryOf(await app.plan(define("two")))).toEqual(["update seeded/seeded next-boot"]);

    const path = "/1.0/instances/seeded/metadata";
    const templates = {
      "/var/lib/cloud/seed/nocloud-net/user-data": { when: ["create", "copy"], template: "data.tpl" },
    };
    await server.api("PUT", path, { ...(await server.api("GET", path)), templates });
    const plan = await app.plan(define("two", "restart"));
    expect([summaryOf(plan), plan.pendingRestarts]).toEqual([["update seeded/seeded none"], []]);
    expect(plan.changes[0]?.fields[0]?.note).toContain("only after a rebuild");
    expect(plan.notices).toMatchObject([{ mend: expect.stringContaining('onChange: "rebuild"') }]);
    expect(summaryOf(await app.plan(define("two", "rebuild")))).toEqual(["replace seeded/seeded data-loss"]);
  });
});

import { Container, GuestCommand, GuestFile, HealthCheck, Profile, Project, type Stack } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { ALL_CONSENT, Deployer } from "./support/deployer.js";
import { failuresOf, inside } from "./support/guest.js";
import { usually } from "./support/servers.js";
import { instanceNames } from "./support/shortcuts.js";
import { underTraffic } from "./support/traffic.js";

const RELAY = "#!/bin/sh\nexec nc $(cat /loaded) 80\n";

usually("lxd").describeServers("the order of deletes", (server) => {
  const deployer = (name: string, project?: string) => new Deployer({ env: server.sandbox.env }, name, { project });
  const inBackground = (script: string) => ["sh", "-c", `setsid ${script} >/dev/null 2>&1 &`];

  it("loses no request to a successor under another name, and keeps the old one if that never serves", async () => {
    const app = deployer("green");
    const define =
      (version: number, port = 80) =>
      (stack: Stack) => {
        const web = new Container(stack, `web-${version}`, { image: "busybox", disposable: true });
        new GuestFile(web, "page", { path: "/srv/index.html", content: `version ${version}` });
        new GuestCommand(web, "start", { command: inBackground(`sh -c 'sleep 1; httpd -p ${port} -h /srv'`) });
        new HealthCheck(web, "up", { command: ["wget", "-qO-", "http://127.0.0.1/"], timeout: port === 80 ? 30 : 1 });
        const proxy = new Container(stack, "proxy", { image: "busybox", waitFor: { ipv4: true } });
        new GuestFile(proxy, "relay", { path: "/relay", content: RELAY, mode: "0755" });
        const backend = new GuestFile(proxy, "backend", { path: "/backend", content: web.ipv4Address });
        new GuestCommand(proxy, "reload", {
          command: ["sh", "-c", "cp /backend /next; mv /next /loaded"],
          triggers: [backend],
        });
        new GuestCommand(proxy, "start", { command: inBackground("nc -ll -p 80 -e /relay") });
      };
    await app.deploy(define(1));
    const address = /inet ([\d.]+)/.exec(await server.sh("proxy", "ip -4 address show eth0"))![1]!;

    const counts = await underTraffic(server.sandbox, `http://${address}/`, async () => {
      await app.deploy(define(2));
      const skipped = "skipped: It waits for green/web-3/up, which failed.";
      for (const _run of [1, 2]) {
        const failures = failuresOf(await app.attempt(define(3, 81)));
        expect(failures).toMatchObject({ "green/proxy/backend": skipped, "green/web-2": skipped });
      }
    });
    expect(Object.keys(counts)).toEqual(["version 1", "version 2"]);
    expect(await instanceNames(server)).toEqual(["proxy", "web-2", "web-3"]);
    await app.destroy();
  });

  it("deletes first only as much as a project's quota calls for", async () => {
    const app = deployer("tight", "tight");
    const define = (version: string) => (stack: Stack) => {
      new Project(stack, "tight", { features: { images: false }, config: { "limits.instances": 3 } });
      for (const n of [1, 2]) new Container(stack, `${version}${n}`, { rootDisk: { pool: "default" } });
    };
    await app.deploy(define("old"));
    const { plan } = await app.deploy(define("new"), ALL_CONSENT);
    expect(plan.changes.map(({ action }) => action)).toEqual(["delete", "create", "create", "delete"]);
    await app.destroy();
  });

  it("deletes a file before the command that it triggers, and what is unrelated in spite of a failure", async () => {
    const app = deployer("mixed");
    const define = (isFirst: boolean, script: string) => (stack: Stack, root: any) => {
      inside((web) => {
        const site = isFirst && new GuestFile(web, "site", { path: "/sites/old", content: "" });
        new GuestCommand(web, "list", {
          command: ["sh", "-c", `ls /sites >/listed; ${script}`],
          triggers: site ? [site] : [],
        });
      })(stack, root);
      if (isFirst) for (const name of ["spare1", "spare2"]) new Profile(stack, name);
    };
    await app.deploy(define(true, "true"));
    const halted = await app.attempt(define(false, "false"), { failFast: true });
    expect(failuresOf(halted)["mixed/spare1"]).toBe("skipped: Nothing new starts, since mixed/c/list failed.");
    expect(await server.sh("mixed", "cat /listed")).toBe("");
    const { outcomes } = await app.attempt(define(false, "false"));
    expect(outcomes.map(({ status }) => status)).toEqual(["failed", "done", "done"]);
    await app.destroy();
  });

  it("stops before it undoes an edit by hand, if it is asked to", async () => {
    const app = deployer("drift");
    const define = (value: string) =>
      inside((web) => new GuestFile(web, "conf", { path: "/conf", content: value }), {
        config: { "user.a": value, "user.b": "b" },
      });
    await app.deploy(define("1"));
    await app.deploy(define("2"), { onDrift: "fail" });
    await server.api("PATCH", "/1.0/instances/drift", { config: { "user.a": "mine", "user.b": "mine" } });
    await server.sh("drift", "echo mine >/conf");
    const refusal = await app.plan(define("3"), { onDrift: "fail" }).catch((error) => error);
    expect(refusal.problems.map(({ path, field }: any) => `${path} ${field}`).sort()).toEqual([
      "drift/c user.a",
      "drift/c user.b",
      "drift/c/conf content",
    ]);
    await app.destroy();
  });

  it("refuses to destroy a protected stack, also without its code, until a deploy has lifted that", async () => {
    const define = (stack: Stack) => new Profile(stack, "guarded");
    await new Deployer({ env: server.sandbox.env }, "guarded", { protect: true }).deploy(define);
    const app = deployer("guarded");
    await expect(app.destroy()).rejects.toThrow("The stack is protected");
    expect((await app.deploy(define)).plan.changes).toMatchObject([{ liftsProtection: true }]);
    await app.destroy();
  });
});

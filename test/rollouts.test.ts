import { Container, GuestCommand, GuestFile, HealthCheck, Profile, Rollout, type Stack } from "@lxdcdk/core";
import { expect, it, onTestFinished } from "vitest";
import { Deployer, expectSuccess, summaryOf } from "./support/deployer.js";
import { failuresOf, inside } from "./support/guest.js";
import { hooksRun, loadedVersions, type Release, replicas } from "./support/replicas.js";
import { usually } from "./support/servers.js";
import { instanceOn, watched } from "./support/shortcuts.js";

usually("incus").describeServers("rollouts and health checks", (server) => {
  const deployer = (name: string) => {
    const made = new Deployer({ env: server.sandbox.env }, name);
    onTestFinished(async () => void (await made.destroy()));
    return made;
  };
  const statusOf = async (app: Deployer) =>
    (await app.withEngine((engine) => engine.status({ stacks: [app.name] })))[0]!;
  const IN_TURN = ["-w1", "+w1", "-w2", "+w2", "-w3", "+w3"];

  it("takes a change to one member at a time, and stops at a bad one in this run and the next", async () => {
    const app = deployer("a");
    await app.deploy(replicas({ version: "one" }));
    expect(await hooksRun(server, "a")).toEqual([]);
    const { plan } = await app.deploy(replicas({ version: "two" }));
    expect(summaryOf(plan)).toContain("update a/w1/restart interrupt");
    expect(await hooksRun(server, "a")).toEqual(IN_TURN);

    for (const expected of [["-w1"], []]) {
      const failures = failuresOf(await app.attempt(replicas({ version: "bad" })));
      expect(failures["a/w1/up"]).toBe("failed: After 1 s, the check exits with 1.");
      expect(failures["a/w3/conf"]).toBe("skipped: It waits for a/w1/up, which failed.");
      expect([await hooksRun(server, "a"), await loadedVersions(server, "a")]).toEqual([
        expected,
        ["bad", "two", "two"],
      ]);
    }
    expect(failuresOf(await app.attempt(replicas({ version: "bad" }), { only: ["a/w3"] }))).toHaveProperty([
      "a/w3/conf",
    ]);
    expect(await statusOf(app)).toMatchObject({
      ok: false,
      instances: [{ ok: true }, { path: "a/w1", ok: false, checks: [{ ok: false }] }, { ok: true }, { ok: true }],
    });

    await app.deploy(replicas({ version: "three" }));
    expect(await hooksRun(server, "a")).toEqual(IN_TURN.slice(1));
    await app.deploy(replicas({ version: "four", batch: 2 }));
    expect((await hooksRun(server, "a")).slice(-2)).toEqual(["-w3", "+w3"]);
    expect((await statusOf(app)).ok).toBe(true);
  });

  it("holds members at a profile's old values until their turn, and restarts them on request", async () => {
    const [app, proxy] = await watched(server, "b");
    const release = (processes: number, more = {}): Release => ({
      version: "one",
      count: 2,
      props: (stack) => ({ profiles: ["default", new Profile(stack, "b", { limits: { processes }, ...more })] }),
    });
    await app.deploy(replicas(release(100)));
    const effective = async (name: string) => {
      const { expanded_config, expanded_devices } = await instanceOn(server, name);
      return `${expanded_config["limits.processes"]} ${expanded_devices.docs?.type}`;
    };
    const seen: string[][] = [];
    proxy.hook = async ({ url, body }) => {
      if (url.includes("b-proxy/exec"))
        seen.push([body.command[2].split(" ")[1], await effective("b1"), await effective("b2")]);
      return undefined;
    };
    const docs = { devices: { docs: { type: "disk", source: "/usr/share/common-licenses", path: "/docs" } } };
    await app.deploy(replicas(release(200, docs)));
    expect(seen).toEqual([
      ["-w1", "100 none", "100 none"],
      ["+w1", "200 disk", "100 none"],
      ["-w2", "200 disk", "100 none"],
      ["+w2", "200 disk", "200 disk"],
    ]);
    expect((await instanceOn(server, "b2")).devices).toEqual({});
    const newKey = replicas(release(200, { ...docs, config: { "limits.memory": "64MiB" } }));
    await expect(app.plan(newKey)).rejects.toThrow(/limits\.memory.*before the rollout b\/web.*no earlier value/s);

    // The code has an edit that is not deployed, which a restart must leave out.
    proxy.reset();
    await hooksRun(server, "b");
    const starts = () =>
      Promise.all(["b1", "b2", "b-proxy"].map(async (it) => (await instanceOn(server, it)).last_used_at));
    const before = await starts();
    const { manifest } = app.synthesize(replicas({ ...release(300), version: "two" }));
    const result = await app.withEngine(async (engine) => (await engine.planRestart(manifest, ["b/w*"])).apply());
    expectSuccess(result);
    expect(result.outcomes.map(({ change }) => change.path)).toEqual(["b/w1", "b/w1/up", "b/w2", "b/w2/up"]);
    expect((await starts()).map((time, index) => time === before[index])).toEqual([false, false, true]);
    expect(await hooksRun(server, "b")).toEqual(IN_TURN.slice(0, 4));
    expect((await app.plan(replicas(release(200, docs)))).changes).toEqual([]);
    await app.destroy();
  });

  it("leaves a member alone if it cannot be drained, and says why", async () => {
    const app = deployer("c");
    const define = (content: string, script: string) => (stack: Stack) => {
      const web = new Container(stack, "web", { name: "c", image: "busybox" });
      new GuestFile(web, "conf", { path: "/conf", content });
      const hook = {
        command: ["sh", "-c", script],
        environment: { AT: web.ipv4Address },
        onFailure: ["echo", "the log"],
      };
      new Rollout(stack, "all", { members: [web], before: () => hook });
    };
    await app.deploy(define("one", "false"));
    const failures = failuresOf(await app.attempt(define("two", "echo $AT; exit 7")));
    expect(failures["c/web/conf"]).toMatch(
      /hook before c\/web failed.*exited with 7.*\n10\.99\..*onFailure:\nthe log$/s,
    );
    expect(await server.sh("c", "cat /conf")).toBe("one");
    await app.deploy(define("two", "true"));
  });

  it("runs a check after each change to its instance, and in a status, and at no other time", async () => {
    const app = deployer("d");
    const define = (content: string, { timeout = 1, memory = "64MiB", impact = "live" as const } = {}) =>
      inside(
        (web) => {
          const command = ["sh", "-c", "cat /conf >>/checked; echo $AT; test ! -e /broken"];
          new HealthCheck(web, "up", {
            command,
            timeout,
            environment: { AT: web.ipv4Address },
            onFailure: ["ls", "/broken"],
          });
          const conf = new GuestFile(web, "conf", { path: "/conf", content });
          new GuestCommand(web, "load", { command: ["sh", "-c", "printf + >>/checked"], triggers: [conf], impact });
        },
        { limits: { memory } },
      );
    const checked = () => server.sh("d", "cat /checked; : >/checked");
    await app.deploy(define("1"));
    await app.deploy(define("2"));
    await app.deploy(define("2", { memory: "96MiB" }));
    await app.deploy(define("2", { memory: "96MiB", timeout: 2, impact: "interrupt" as never }));
    await app.attempt(define("3", { memory: "96MiB", timeout: 2 }), { only: ["d/c/conf"] });
    expect(await checked()).toBe("+1+223");
    expect((await statusOf(app)).instances[0]!.unfinished).toEqual([
      { path: "d/c/load", what: "the command still has to run" },
    ]);
    await app.deploy(define("3"));

    await server.sh("d", "touch /broken");
    await server.api("POST", "/1.0/instances/d/snapshots", { name: "now" });
    const [instance] = (await statusOf(app)).instances;
    expect(instance).toMatchObject({
      ok: false,
      checks: [{ reason: expect.stringMatching(/exits with 1\.\n10\.99\./) }],
    });
    expect(Date.now() - Date.parse(instance!.lastSnapshot!)).toBeLessThan(120_000);
    expect(failuresOf(await app.attempt(define("4")))["d/c/up"]).toMatch(/onFailure:\n\/broken$/);
    await server.sh("d", "rm /broken");
    expect(summaryOf((await app.deploy(define("4"))).plan)).toEqual(["update d/c/up none"]);

    await server.cli("stop", "--force", "d");
    expect((await statusOf(app)).instances).toMatchObject([{ ok: false, isAsDeclared: false, checks: [] }]);
  });

  it("restarts instances outside a rollout one at a time behind their checks, with the code's consent", async () => {
    const app = deployer("e");
    const define = (MODE: string) => (stack: Stack) => {
      for (const name of ["e1", "e2"]) {
        const web = new Container(stack, name, {
          image: "busybox",
          environment: { MODE },
          allowRestart: true,
          disposable: true,
        });
        new HealthCheck(web, "up", { command: ["sh", "-c", "! grep -q MODE=bad /proc/1/environ"], timeout: 1 });
      }
    };
    await app.deploy(define("good"));
    for (const _run of [1, 2]) {
      expect(failuresOf(await app.attempt(define("bad")))["e/e2"]).toBe("skipped: It waits for e/e1/up, which failed.");
    }
    await app.deploy(define("better"));
    expect(await server.sh("e2", "cat /proc/1/environ")).toContain("MODE=better");
    await app.deploy(define("better"), { replace: ["e/e1"] });
    expect(summaryOf((await app.deploy(() => {})).plan)).toEqual(["delete e/e1 data-loss", "delete e/e2 data-loss"]);
  });
});

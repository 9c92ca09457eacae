import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { Profile, Project, Stack } from "@lxdcdk/core";
import { type Problem, parseSavedPlan } from "@lxdcdk/lxd";
import { expect, it } from "vitest";
import { leasePrefix } from "../packages/lxd/src/model/lease.js";
import { enableHttps, trustToken } from "./rigs/https.js";
import { type Define, Deployer, expectSuccess } from "./support/deployer.js";
import { failuresOf } from "./support/guest.js";
import { loading, race } from "./support/racing.js";
import { describeServers } from "./support/servers.js";
import { wholeNumber } from "./support/settings.js";
import { watched } from "./support/shortcuts.js";

const RUNS = wholeNumber("RACE_RUNS", 1);

describeServers("the lease", (server) => {
  const deployer = (name: string, project?: string) => new Deployer({ env: server.sandbox.env }, name, { project });
  const leasesIn = async (project = "default"): Promise<string[]> =>
    (await server.api("GET", `/1.0/profiles?project=${project}`)).filter((url: string) => url.includes("lease"));
  const profile =
    (value: string, name = "p"): Define =>
    (stack) =>
      new Profile(stack, name, { name: `${stack.name}-${name}`, config: { "user.v": value } });
  /** Leaves a lease as a run on another machine would. */
  const plant = (stack: string, home: string, secondsOld: number) => {
    const time = new Date(Date.now() - secondsOld * 1000).toISOString();
    const record = {
      v: 1,
      stack,
      home,
      user: "ana",
      host: "far",
      pid: 7,
      machine: "other",
      since: time,
      renewed: time,
    };
    const body = {
      name: `${leasePrefix(stack, home)}0123456789ab`,
      config: { "user.lxdcdk.lease": JSON.stringify(record) },
    };
    return server.api("POST", `/1.0/profiles?project=${home}`, body);
  };

  it("lets eight racing deploys run each command once for each change", { timeout: 240_000 * RUNS }, async () => {
    const app = deployer("race");
    await app.deploy(loading("first"));
    for (let round = 0; round < RUNS; round++) {
      await server.sh("race", ": >/log");
      const versions = Array.from({ length: 8 }, (_, index) => `${round}.${index % 3}`);
      const holders = new Set<number>();
      const results = await race(
        versions.map((version) => [app, loading(version)]),
        (index) => holders.add(index),
      );
      results.forEach(expectSuccess);
      const order = [...holders].map((index) => versions[index]!);
      expect((await server.sh("race", "cat /log")).split("\n")).toEqual(
        order.flatMap((it) => [`begin ${it}`, `end ${it}`]),
      );
      expect(order.filter((version, index) => version === order[index - 1])).toEqual([]);
      expect(new Set(order).size).toBe(3);
      expect((await app.plan(loading(order.at(-1)!))).changes).toEqual([]);
    }
    expect(await leasesIn()).toEqual([]);
  });

  it("goes on after another deploy only where the approval covers what is left", async () => {
    const app = deployer("cover");
    const both =
      (p: string, q: string): Define =>
      (stack, root) => [profile(p)(stack, root), profile(q, "q")(stack, root)];
    await app.deploy(both("1", "1"));
    const rest = await app.attemptAfter(both("2", "2"), () => app.deploy(both("2", "other")));
    expect([rest.ok, rest.replanned?.changes.map(({ path }) => path)]).toEqual([true, ["cover/q"]]);
    const more = await app.attemptAfter(both("3", "2"), () => app.deploy(both("2", "other")));
    expect(failuresOf(more)["cover/p"]).toMatch(/^failed: Another deploy has changed the stack/);

    const saved = await app.withDeployment(both("4", "other"), {}, (it) => parseSavedPlan(JSON.stringify(it.save())));
    const result = await app.withEngine(async (engine) => {
      const deployment = await engine.planSaved(saved);
      await app.deploy(both("4", "another"));
      return deployment.apply();
    });
    expect([result.ok, result.outcomes]).toEqual([true, []]);
  });

  it("does not rebuild twice for two plans that were made before either ran", async () => {
    const app = deployer("twice");
    const options = { replace: ["twice/c"], allowDataLoss: ["twice/c"] };
    await app.deploy(loading("1"));
    const rebuild = () => app.deploy(loading("1"), options).then(() => server.sh("twice", "echo since >/kept"));
    expect((await app.attemptAfter(loading("1"), rebuild, options)).ok).toBe(false);
    expect(await server.sh("twice", "cat /kept")).toBe("since");
  });

  it("takes two stacks from either side without a deadlock", async () => {
    const pair =
      (other: string, value: string): Define =>
      (stack, root) => {
        for (const each of [stack, new Stack(root, other)]) profile(value)(each, root);
      };
    const sides = [0, 1, 2, 3].map(
      (n) => [deployer(n % 2 ? "east" : "west"), pair(n % 2 ? "west" : "east", `${n}`)] as const,
    );
    (await race(sides)).forEach(expectSuccess);
    const valueIn = async (name: string) => (await server.api("GET", `/1.0/profiles/${name}-p`)).config["user.v"];
    expect(await valueIn("east")).toBe(await valueIn("west"));
  });

  it("covers a stack that creates, changes and deletes its own project", async () => {
    const app = deployer("own", "own");
    const define =
      (value?: string, profiles = true): Define =>
      (stack, root) => {
        new Project(stack, "own", { features: { profiles } });
        if (value) profile(value)(stack, root);
      };
    (await race(["1", "2", "3"].map((value) => [app, define(value)]))).forEach(expectSuccess);
    await plant("gone", "own", 60);
    await app.deploy(define(undefined, false));
    await app.deploy(define());
    await Promise.all([plant("gone", "own", 60), plant("own", "own", 60)]);
    const { source } = await app.withEngine((engine) => engine.importApp({ project: "own" }));
    expect(source).not.toContain("lease");
    await app.destroy();
    expect([await leasesIn(), await server.api("GET", "/1.0/projects")]).toEqual([[], ["/1.0/projects/default"]]);
  });

  it("names its holder, is waited for up to a limit, and can be broken", async () => {
    const [app, proxy] = await watched(server, "held");
    await app.deploy(profile("1"));
    await plant("held", "default", 0);
    proxy.reset();
    expectSuccess(await app.attempt(profile("1")));
    expect((await app.plan(profile("2"))).notices[0]?.message).toMatch(
      /stack "held" is held by ana on far \(process 7\)/,
    );
    expect(proxy.requests.filter(({ isLeaseWrite }) => isLeaseWrite)).toEqual([]);

    const notices: Problem[] = [];
    const attempt = app.attempt(profile("2"), { lockTimeout: 1, onNotice: (notice) => notices.push(notice) });
    await expect(attempt).rejects.toThrow(/held by ana on far.*did not end within 1 s.*lxdcdk unlock held/s);
    expect([notices.length, proxy.writes, (await leasesIn()).length]).toEqual([1, [], 1]);
    expect(await app.withEngine((engine) => engine.unlock([{ name: "held" }]))).toMatchObject([{ stack: "held" }]);
    await plant("held", "default", 30);
    await app.deploy(profile("2"), { lockTimeout: 0 });
    expect(await leasesIn()).toEqual([]);
  });

  it("adds the same requests to a deploy of any size", async () => {
    const [app, proxy] = await watched(server, "count");
    const added = async (size: number): Promise<number> => {
      const define: Define = (stack, root) =>
        Array.from({ length: size }, (_, n) => profile("1", `p${n}`)(stack, root));
      const count = await app.withDeployment(define, {}, async (deployment) => {
        proxy.reset();
        expectSuccess(await deployment.apply());
        return proxy.requests.length - proxy.writes.length;
      });
      await app.destroy();
      return count;
    };
    expect(await added(20)).toBe(await added(1));
  });

  it("works for a tenant over TLS, and only warns one who may not write a profile", async () => {
    const { url } = await enableHttps(server);
    const tenant = async (project: string) => {
      const folder = mkdtempSync(join(server.sandbox.dir, "client-"));
      const env = {
        [`${server.flavor.toUpperCase()}_CONF`]: folder,
        LXD_GLOBAL_CONF: folder,
        INCUS_GLOBAL_CONF: folder,
      };
      const prod = { address: url, trustToken: await trustToken(server, project, [project]), project };
      return new Deployer({ env, remotes: { prod } }, "site", { remote: "prod" });
    };
    await server.api("POST", "/1.0/projects", { name: "team", config: { restricted: "true" } });
    const team = await tenant("team");
    await team.deploy(profile("0"));
    const results = await race([
      [team, profile("1")],
      [deployer("site", "team"), profile("1")],
      [team, profile("1")],
    ]);
    expect(results.map(({ ok, outcomes }) => `${ok} ${outcomes.length}`).sort()).toEqual([
      "true 0",
      "true 0",
      "true 1",
    ]);

    const [app, proxy] = await watched(server, "denied");
    const refusal = { status: 403, body: { type: "error", error: "not authorized", error_code: 403 } };
    proxy.hooksLeases = true;
    proxy.hook = ({ isLeaseWrite }) => (isLeaseWrite ? { reply: refusal } : undefined);
    const notices: string[] = [];
    await app.deploy(profile("1"), { onNotice: ({ message }) => notices.push(message) });
    expect(notices).toEqual([
      'This client may not create a profile, so it goes on without the lease of stack "denied".',
    ]);
  });
});

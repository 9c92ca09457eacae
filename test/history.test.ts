import { GuestCommand, Profile, Project, Secret, type Stack } from "@lxdcdk/core";
import type { Problem } from "@lxdcdk/lxd";
import { expect, it } from "vitest";
import { historyName } from "../packages/lxd/src/model/history.js";
import { Deployer } from "./support/deployer.js";
import { describeServers } from "./support/servers.js";
import { container, watched } from "./support/shortcuts.js";

describeServers("a stack's history", (server) => {
  const deployer = (name: string, project?: string) => new Deployer({ env: server.sandbox.env }, name, { project });
  const noted = (note: string) => (stack: Stack) =>
    new Profile(stack, stack.node.id, { config: { "user.note": note } });
  const urlOf = (stack: string) => `/1.0/profiles/${historyName(stack, "default")}`;

  it.concurrent("has each deploy that writes, a killed one too, and goes with the stack", async (test) => {
    const [app, proxy] = await watched(server, "log", test);
    await expect(app.history()).rejects.toThrow('No stack "log" is deployed');
    await app.deploy(noted("1"));
    await app.deploy(noted("1"));
    proxy.hook = ({ isWrite }) => (isWrite ? { cut: "after", stayDead: true } : undefined);
    await app.attempt(noted("2"));
    proxy.reset();
    expect(await app.history()).toMatchObject([
      {
        number: 2,
        outcome: "unfinished",
        changes: [{ action: "update", path: "log/log", status: "unknown" }],
        hasManifest: false,
      },
      {
        number: 1,
        outcome: "succeeded",
        command: "deploy",
        commit: null,
        changes: [{ status: "done" }],
        hasManifest: true,
      },
    ]);
    expect((await app.plan(noted("2"))).lastDeploys).toMatchObject([
      { stack: "log", number: 2, outcome: "unfinished" },
    ]);
    await app.deploy(() => {});
    await app.rollback(noted("1"));
    await app.deploy(() => {});
    await app.destroy();
    await expect(server.api("GET", urlOf("log"))).rejects.toMatchObject({ status: 404 });
  });

  it.concurrent("costs a deploy nothing when it is edited, deleted, later or forbidden", async (test) => {
    const [app, proxy] = await watched(server, "edited", test);
    await app.deploy(noted("1"));
    await app.deploy(noted("2"));
    const { config } = await server.api("GET", urlOf("edited"));
    const put = (more: object) => server.api("PUT", urlOf("edited"), { config: { ...config, ...more } });
    const flipped = (text: string) => `${text.slice(0, 30)}${text[30] === "A" ? "B" : "A"}${text.slice(31)}`;

    const manifests = Object.keys(config).filter((key) => key.includes(".manifest."));
    await put(Object.fromEntries(manifests.map((key) => [key, flipped(config[key])])));
    await expect(app.planRollback()).rejects.toThrow("does not have the manifest of entry 1");
    await expect(app.planRollback({ manifest: app.synthesize(noted("2")).manifest })).rejects.toThrow(
      "the app is another version",
    );
    expect((await app.planRollback({ manifest: app.synthesize(noted("1")).manifest })).changes).toHaveLength(1);

    await put({ "user.lxdcdk-history.version": "2" });
    await expect(app.history()).rejects.toThrow("written by a newer lxdcdk");
    await app.deploy(noted("3"));
    expect((await server.api("GET", urlOf("edited"))).config["user.lxdcdk-history.version"]).toBe("2");

    await put({ "user.lxdcdk-history.log": flipped(config["user.lxdcdk-history.log"]) });
    await expect(app.planRollback()).rejects.toThrow("has been edited");
    expect((await app.deploy(noted("4"))).plan.notices).toMatchObject([
      { message: expect.stringContaining("has been edited") },
    ]);
    expect(await app.history()).toMatchObject([{ number: 1 }]);

    await server.api("DELETE", urlOf("edited"));
    await expect(app.planRollback()).rejects.toThrow("its history was deleted");
    await expect(app.plan(noted("5"), { rollbackOnFailure: true })).rejects.toThrow("has none to go back to");
    const notices: Problem[] = [];
    const body = { type: "error", error: "not authorized", error_code: 403 };
    proxy.hook = ({ isHistoryWrite }) => (isHistoryWrite ? { reply: { status: 403, body } } : undefined);
    await app.deploy(noted("5"), { onNotice: (notice) => notices.push(notice) });
    expect([notices, await app.history()]).toEqual([
      [{ message: expect.stringContaining("could not be written") }],
      [],
    ]);
  });

  it.concurrent("knows the whole stack after a deploy of a part of it", async () => {
    const app = deployer("part");
    const version = (one: string, other: string) => (stack: Stack) => {
      new Profile(stack, "part1", { config: { "user.note": one } });
      new Profile(stack, "part2", { config: { "user.note": other } });
    };
    await app.deploy(version("a", "a"));
    await app.deploy(version("b", "b"), { only: ["part/part1"] });
    await app.deploy(version("c", "c"));
    await app.rollback(version("b", "a"));
  });

  it.concurrent("neither keeps its project from changing or going, nor is lost in a change", async () => {
    const app = deployer("homed", "homed");
    const version = (images: boolean) => (stack: Stack) => new Project(stack, "homed", { features: { images } });
    await app.deploy(version(true));
    await app.deploy(version(false));
    await app.rollback(version(true));
    expect(await app.history()).toHaveLength(3);
    await app.destroy();
    expect(await server.api("GET", "/1.0/projects")).not.toContain("/1.0/projects/homed");
  });

  it.concurrent("holds no secret, and lets status find drift without the code", async () => {
    const app = new Deployer({ env: { ...server.sandbox.env, TOKEN: "hunter2-hunter2" } }, "watch");
    const version = (environment: Record<string, string>) => (stack: Stack) => {
      const web = container("watch", { environment: { TOKEN: Secret.fromEnv("TOKEN") }, limits: { processes: 50 } })(
        stack,
      );
      new GuestCommand(web, "login", { command: ["true"], environment });
      container("watch-idle", { image: undefined })(stack);
    };
    const status = async () =>
      (await deployer("watch").withEngine((engine) => engine.status({ stacks: ["watch"] })))[0];
    for (const environment of [{ PASSWORD: "plain" }, { NOTE: "hunter2-hunter2" }] as Record<string, string>[]) {
      await app.deploy(version(environment));
      expect([(await app.history())[0]?.hasManifest, (await status())?.drift]).toEqual([false, null]);
    }
    await app.deploy(version({ PASSWORD: Secret.fromEnv("TOKEN") }));
    expect(await status()).toMatchObject({ ok: true, drift: [] });
    await server.cli("config", "set", "watch", "limits.processes=60");
    expect(await status()).toMatchObject({ ok: true, drift: [{ path: "watch/watch", fields: ["limits.processes"] }] });
    await server.cli("delete", "watch-idle");
    expect(await status()).toMatchObject({ ok: false, drift: [{}, { path: "watch/watch-idle", isDeleted: true }] });
  });
});

import { GuestCommand, GuestFile, Profile, Secret, type Stack, Volume } from "@lxdcdk/core";
import { ConsentError, type PlanOptions, parseSavedPlan } from "@lxdcdk/lxd";
import { expect, it, onTestFinished } from "vitest";
import { ALL_CONSENT, type Define, Deployer, expectSuccess, summaryOf } from "./support/deployer.js";
import { describeServers, startServer } from "./support/servers.js";
import { container, instanceOn } from "./support/shortcuts.js";

const save = (app: Deployer, define: Define, options: PlanOptions = {}): Promise<string> =>
  app.withDeployment(define, options, (deployment) => JSON.stringify(deployment.save(), null, 2));

const apply = (app: Deployer, file: string | Uint8Array, consent = {}) =>
  app.withEngine(async (engine) => {
    const deployment = await engine.planSaved(parseSavedPlan(file));
    expectSuccess(await deployment.apply({ consent }));
    return summaryOf(deployment.plan);
  });

describeServers("saved plans", (server) => {
  const deployer = (name: string, env = {}) => new Deployer({ env: { ...server.sandbox.env, ...env } }, name);

  it("applies what was saved and no more, once, and only while what it affects is unchanged", async () => {
    const define = (processes: number) => (stack: Stack) => {
      container("web", { limits: { processes } })(stack);
      new Profile(stack, "bystander");
    };
    const app = deployer("saved");
    await app.deploy(define(100));
    const outdated = await save(app, define(200));
    await server.cli("config", "set", "web", "limits.processes=150");
    await expect(apply(app, outdated)).rejects.toThrow("saved/web: It has changed since the plan was saved");

    const file = await save(app, define(200));
    await server.cli("restart", "web");
    await server.cli("profile", "set", "bystander", "user.drift=1");
    expect(await apply(app, file)).toEqual(["update saved/web live"]);
    expect((await instanceOn(server, "web")).config["limits.processes"]).toBe("200");
    await expect(apply(app, file)).rejects.toThrow("saved/web: It has changed");
    expect(summaryOf((await app.deploy(define(200))).plan)).toEqual(["update saved/bystander none"]);
  });

  it("keeps --replace and --only but not consent, and spares a namesake that was made since", async () => {
    const define = (stack: Stack) => [container("job")(stack), new Profile(stack, "later")];
    const app = deployer("flags");
    const options = { replace: ["flags/job"], only: ["flags/job"] };
    await apply(app, await save(app, define, { only: options.only }));
    const file = await save(app, define, options);
    await expect(apply(app, file)).rejects.toThrow(ConsentError);
    expect(await apply(app, file, { allowDataLoss: ["**"] })).toEqual(["replace flags/job data-loss"]);
    await expect(apply(app, file, { allowDataLoss: ["**"] })).rejects.toThrow("flags/job: It has changed");

    const removal = await save(app, () => {});
    expect(await apply(app, removal, { allowDataLoss: ["**"] })).toEqual(["delete flags/job data-loss"]);
  });

  it("refuses another server", async () => {
    const other = await startServer({ server: server.flavor, bare: true });
    onTestFinished(() => other.sandbox.stop());
    const file = await save(deployer("here"), (stack) => new Profile(stack, "local"));
    const elsewhere = new Deployer({ env: other.sandbox.env }, "here");
    await expect(apply(elsewhere, file)).rejects.toThrow("here: The plan was saved for another server");
  });

  it("holds no secret, and reads as editors save it or names the cause", async () => {
    const define = (stack: Stack) =>
      new Profile(stack, "texts", { description: "naïve 日本語\r\n", environment: { TOKEN: Secret.fromEnv("TOKEN") } });
    const app = deployer("files", { TOKEN: "canary" });
    const file = await save(app, define);
    expect(file).not.toContain("canary");

    const windows = Buffer.from(`\ufeff${file.replaceAll("\n", "\r\n")}\r\n\r\n`);
    const sorted = JSON.stringify(JSON.parse(file), (_key, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort().reverse()) : value,
    );
    for (const variant of [windows, windows.toString(), sorted]) {
      expect(parseSavedPlan(variant)).toEqual(parseSavedPlan(file));
    }
    for (const [damaged, complaint] of [
      [Buffer.from(`\ufeff${file}`, "utf16le"), "not valid JSON in UTF-8"],
      [file.slice(0, -20), "not valid JSON"],
      ["", "not valid JSON"],
      ["null", "not a saved plan"],
      [JSON.stringify(JSON.parse(file).plan), "not a saved plan"],
      [file.replace('"version": 1', '"version": 99'), "has version 99"],
    ] as const) {
      expect(() => parseSavedPlan(damaged)).toThrow(complaint);
    }
    await expect(apply(app, file.replaceAll("naïve", "edited"))).rejects.toThrow("files/texts: It has changed");

    await apply(app, windows);
    expect((await app.plan(define)).changes).toEqual([]);
  });

  it("applies whenever the same deploy would: with files that go along, and an instance that is stopped meanwhile", async () => {
    const define = (name: string | undefined) => (stack: Stack) => {
      if (!name) return;
      const volume = new Volume(stack, "data", { name, pool: "default" });
      const guest = container("holder", { mounts: { data: { volume, path: "/data" } } })(stack);
      new GuestFile(guest, "motd", { path: "/etc/motd", content: "hello" });
      new GuestCommand(guest, "setup", { command: ["true"] });
    };
    const app = deployer("along");
    await app.deploy(define("along1"));
    const shifted = (stack: Stack) => {
      define("along1")(stack);
      (stack.node.findChild("data") as Volume).addOverride(["config", "security.unmapped"], "true");
    };
    for (const version of [shifted, define(undefined)]) {
      const expected = summaryOf(await app.plan(version));
      expect(await apply(app, await save(app, version), ALL_CONSENT)).toEqual(expected);
      expect((await app.plan(version)).changes).toEqual([]);
    }
  });

  it("holds no secret that is also under an undeclared key, nor does the marker", async () => {
    const secret = "correct-horse-battery";
    await server.cli("profile", "create", "leaky");
    await server.cli("profile", "set", "leaky", `user.dsn=db://app:${secret}@db`);
    const define = (stack: Stack) => new Profile(stack, "leaky", { environment: { PW: Secret.fromEnv("PW") } });
    const app = deployer("leaky", { PW: secret });
    const seen = [await save(app, define, { showMasked: true })];
    await app.deploy(define, ALL_CONSENT);
    seen.push((await server.api("GET", "/1.0/profiles/leaky")).config["user.lxdcdk"]);

    await server.cli("profile", "set", "leaky", `user.note=${secret}`);
    // Without the secret, its value is known from the field that the marker calls secret.
    for (const each of [app, deployer("leaky")]) seen.push(await save(each, define, { showMasked: true }));
    expect(seen.at(-1)).toContain("user.note");
    expect(seen.join()).not.toContain(secret);
    await app.deploy(define);
  });
});

import {
  Container,
  GuestCommand,
  GuestFile,
  GuestResource,
  type GuestResourceProps,
  Output,
  Secret,
} from "@lxdcdk/core";
import { expect, it } from "vitest";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { changedFields, failuresOf, inside } from "./support/guest.js";
import { usually } from "./support/servers.js";
import { watched } from "./support/shortcuts.js";

const sh = (script: string) => ["sh", "-c", script];

/** A setting in a file. Each command leaves its name in /log. */
function setting(value: string, more: Partial<GuestResourceProps> = {}, file = "/setting"): GuestResourceProps {
  return {
    value,
    read: sh(`cat ${file} 2>/dev/null; true`),
    apply: sh(`echo apply >>/log; echo ${value} >${file}`),
    remove: sh(`echo remove >>/log; rm ${file}`),
    ...more,
  };
}

usually("incus").describeServers("guest resources", (server) => {
  const deployer = (name: string, env = {}) => new Deployer({ env: { ...server.sandbox.env, ...env } }, name);
  const log = async (name: string) => (await server.sh(name, "cat /log 2>/dev/null; : >/log")).split("\n").join(" ");

  it("are applied, compared, put right, changed and removed, and trigger a command only when they change", async () => {
    const site = deployer("life");
    const app = (props?: GuestResourceProps, running = true) =>
      inside(
        (c) => {
          const triggers = props ? [new GuestResource(c, "x", props)] : [];
          new GuestCommand(c, "after", { command: sh("echo after >>/log"), triggers });
        },
        { running },
      );
    await site.deploy(app(setting("a")));
    expect(await log("life")).toBe("apply after");

    await server.sh("life", "echo edited >/setting");
    expect((await site.withEngine((engine) => engine.status({ stacks: ["life"] })))[0]?.drift).toMatchObject([
      { path: "life/c/x", fields: ["value"] },
    ]);
    const repair = await site.deploy(app(setting("a")));
    expect(changedFields(repair.plan, "life/c/x").value).toMatchObject({
      before: "edited",
      after: "a",
      cause: "drift",
    });
    const change = await site.deploy(app(setting("b")));
    expect(changedFields(change.plan, "life/c/x").value).toMatchObject({ before: "a", after: "b", cause: "code" });
    expect(await log("life")).toBe("apply after apply after");

    await site.deploy(app(setting("b"), false));
    expect((await site.plan(app(setting("b"), false))).notices).toMatchObject([
      { path: "life/c/x", message: expect.stringMatching(/not compared.*is stopped/) },
    ]);
    await expect(site.plan(app(undefined, false))).rejects.toThrow("Its remove command cannot run");
    const started = await site.deploy(app(setting("b")));
    expect(started.plan.changes.at(-1)?.notes).toEqual(["It runs only if the deploy changes life/c/x."]);
    expect(await log("life")).toBe("");

    await expect(site.attempt(app())).rejects.toMatchObject({ name: "ConsentError" });
    await site.deploy(app(), { allowDataLoss: ["life/c/x"] });
    expect([await log("life"), await server.sh("life", "ls /setting || true")]).toEqual(["remove", ""]);
    await site.destroy();
  });

  it("run in a plan only a read that a deploy has recorded", async () => {
    const site = deployer("review");
    const app = (more = {}) =>
      inside((c) => {
        const resource = new GuestResource(c, "x", setting("a", more));
        new GuestCommand(c, "after", { command: sh("echo after >>/log"), triggers: [resource] });
      });
    await site.deploy(app());
    await log("review");
    const unreviewed = [
      { read: sh("echo read >>/log; cat /setting") },
      { environment: { ENV: "/other" } },
      { uid: 1000 },
    ];
    const [proxied, proxy] = await watched(server, "review");
    for (const more of unreviewed) {
      const plan = await proxied.plan(app(more));
      expect(plan.changes[0]?.notes.join()).toContain("It is not compared");
      expect(changedFields(plan, "review/c/x").read).toBeDefined();
    }
    expect(proxy.writes).toEqual([]);

    await server.sh("review", "echo edited >/setting");
    await site.attempt(app(unreviewed[0]));
    expect(await log("review")).toBe("read apply read after");

    const forbidden = { status: 403, body: { type: "error", error: "not authorized", error_code: 403 } };
    proxy.hook = ({ url }) => (url.includes("/exec") ? { reply: forbidden } : undefined);
    expect(await proxied.plan(app(unreviewed[0]))).toMatchObject({
      changes: [],
      notices: [{ message: "It is not compared: this client may not run commands." }],
    });
    await site.destroy();
  });

  it("leave what was there before them, and remove the old thing when their name changes", async () => {
    const site = deployer("own");
    await site.deploy(inside(() => {}));
    await server.sh("own", "echo theirs >/old");
    const app = (name: string) =>
      inside((c) => {
        new GuestResource(c, "old", setting("ours", {}, "/old"));
        new GuestResource(c, "named", setting("x", { name, removalImpact: "live" }, `/${name}`));
      });
    await site.deploy(app("one"));
    expect(summaryOf((await site.deploy(app("two"))).plan)).toEqual([
      "create own/c/named live",
      "delete own/c/named live",
    ]);
    const moved: Define = inside(
      (c) => new GuestResource(c, "new", setting("ours", { movedFrom: "own/c/old" }, "/old")),
    );
    await site.deploy(moved);
    await site.deploy(inside(() => {}));
    expect(await server.sh("own", "cat /old; ls /one /two 2>/dev/null; true")).toBe("ours");
    await site.destroy();
  });

  it("keep a secret out of the plan and the marker, notice a new one, and have it for the removal", async () => {
    const password = Secret.fromEnv("PASSWORD");
    const app = inside(
      (c) =>
        new GuestResource(c, "x", {
          value: password,
          environment: { P: password },
          read: ["cat", "/password"],
          apply: sh('echo "$P" >/password'),
          remove: sh('mv /password "/removed-$P"'),
          removalImpact: "live",
        }),
    );
    await deployer("secret", { PASSWORD: "canary-one" }).deploy(app);
    const site = deployer("secret", { PASSWORD: "canary-two" });
    const { plan } = await site.deploy(app);
    expect(summaryOf(plan)).toEqual(["update secret/c/x live"]);
    expect(JSON.stringify([plan, await server.api("GET", "/1.0/instances/secret")])).not.toContain("canary");

    expect((await deployer("secret").plan(app)).changes).toEqual([]);
    await expect(deployer("secret").attempt(inside(() => {}))).rejects.toThrow("PASSWORD is missing");
    await site.deploy(inside(() => {}));
    expect(await server.sh("secret", "ls / | grep -e password -e removed")).toBe("removed-canary-two");
    await site.destroy();
  });

  it("fail where apply does not help, read side by side, and give up on a read that hangs", async () => {
    const site = deployer("fails");
    const stubborn = inside((c) => new GuestResource(c, "x", { value: "a", read: ["echo", "b"], apply: ["true"] }));
    expect(failuresOf(await site.attempt(stubborn))["fails/c/x"]).toMatch(/its read prints:\nb.*must print "a"/s);

    // Once /meet exists, each read ends only when the other has started.
    const read = (own: string, other: string) => ({
      command: sh(`[ -e /meet ] || exit 0; touch /${own}; until [ -e /${other} ]; do sleep 0.05; done`),
      timeout: own === "c" ? 0.5 : 30,
    });
    const app = inside((c) => {
      for (const [own, other] of ["ab", "ba", "cz"] as string[])
        new GuestResource(c, own!, { value: "", read: read(own!, other!), apply: ["false"] });
    });
    await site.deploy(app);
    await server.sh("fails", "touch /meet");
    expect(await site.plan(app)).toMatchObject({
      changes: [],
      notices: [{ path: "fails/c/c", message: "It is not compared: its read does not end within 0.5 s." }],
    });
    await site.destroy();
  });

  it("give a command's output and exit code to others, and refuse to record a secret or too much", async () => {
    const site = deployer("output", { TOKEN: "canary-token" });
    const app =
      (script: string): Define =>
      (stack) => {
        const c = new Container(stack, "c", { name: "output", image: "busybox" });
        const environment = script.includes("$T") ? { T: Secret.fromEnv("TOKEN") } : {};
        const command = new GuestCommand(c, "id", {
          command: sh(script),
          environment,
          captureOutput: true,
          allowFailure: true,
        });
        new GuestFile(c, "copy", { path: "/copy", content: `<${command.output}>` });
        new Output(stack, "result", { value: [command.output, command.exitCode] });
      };
    expect((await site.deploy(app("echo één; echo noise >&2; exit 3"))).outputs[0]?.value).toEqual(["één", 3]);
    expect((await site.deploy(app("echo two"))).outputs[0]?.value).toEqual(["two", 0]);
    expect(await server.sh("output", "cat /copy")).toBe("<two>");
    expect(failuresOf(await site.attempt(app("echo $T")))["output/c/id"]).toContain("holds a secret");
    expect(failuresOf(await site.attempt(app("seq 9999")))["output/c/id"]).toContain("longer than the 16 KiB");
    expect(JSON.stringify(await server.api("GET", "/1.0/instances/output"))).not.toContain("canary");
    await site.destroy();
  });
});

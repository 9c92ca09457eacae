import { cpSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { useCli } from "./support/cli.js";
import { describeOneServer } from "./support/servers.js";

const cli = useCli();

const app = (stack: string, body: string) => `import * as cdk from "lxdcdk";
const app = new cdk.App();
const stack = new cdk.Stack(app, "${stack}");
${body}
app.synth();
`;

describeOneServer("incus", "the command line", (server) => {
  const folderWith = (source: string) => cli.folder({ "main.ts": source }, server.sandbox.env);
  const instance = (name: string) => server.api("GET", `/1.0/instances/${name}`);
  const exists = async (name: string) => (await server.api("GET", "/1.0/instances")).includes(`/1.0/instances/${name}`);

  it("takes an app from its first plan to its removal", async () => {
    const shop = (props: string) =>
      app(
        "shop",
        `const base = new cdk.Profile(stack, "base", { limits: { cpu: 1 } });
        const db = new cdk.Container(stack, "db", { image: "busybox", profiles: ["default", base], ${props} });
        new cdk.Output(stack, "address", { value: db.ipv4Address });
        new cdk.Output(stack, "password", { value: "hunter2", sensitive: true });`,
      );
    const folder = folderWith(shop(""));
    folder.env.CI = "true";

    const unapproved = await folder.run("deploy");
    expect(unapproved).toMatchObject({ code: 3, stderr: expect.stringContaining("  --yes\n") });
    expect(await exists("db")).toBe(false);
    expect((await folder.run("outputs", "--ansible")).stderr).toMatch(/warning: shop\n.*not deployed/);

    const first = await folder.run("deploy", "--yes");
    expect(first).toMatchObject({ code: 0, stderr: expect.stringContaining("✓ created container db") });
    expect(first.stdout).toMatch(/Plan: 2 to create.*shop\/address +10\.99\..*2 done, 0 failed/s);
    expect(first.stdout + first.stderr).not.toContain("\u001b");
    expect(first.stdout + first.stderr).not.toContain("hunter2");

    const second = await folder.run("deploy");
    expect(second).toMatchObject({ code: 0, stdout: expect.stringMatching(/^No changes\..*shop\/address/s) });

    const address = (await folder.run("outputs", "--raw", "address")).stdout;
    expect(await server.sh("db", "ip address show eth0")).toContain(`inet ${address}/`);
    expect(JSON.parse((await folder.run("outputs", "--json")).stdout)).toEqual({ shop: { address, password: null } });
    expect(await folder.run("outputs", "--raw", "password")).toMatchObject({ code: 1, stdout: "" });
    expect((await folder.run("outputs", "--raw", "shop/password", "--show-sensitive")).stdout).toBe("hunter2");
    expect(parse((await folder.run("outputs", "--ansible")).stdout).shop.hosts.db.ansible_host).toBe(address);
    expect((await folder.run("ls")).stdout).toMatch(new RegExp(`container +db +shop/db +running +${address}`));
    expect((await folder.run("explain", "db", "limits.cpu")).stdout).toMatch(/limits\.cpu +1 .*base/);

    await server.cli("config", "set", "db", "user.note=\u001b[2J\u009b");
    const drift = await folder.run("diff", "--exit-code");
    expect(drift).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/- user\.note +\\u001b\[2J\\u009b .*\[drift\]/),
    });

    folder.write("main.ts", shop(`name: "db2"`));
    expect((await folder.run("diff", "--markdown")).stdout).toContain("| rename | `container db2` | `shop/db` |");
    expect((await folder.run("graph", "--impact")).stdout).toContain(":::restart");
    const refused = await folder.run("deploy", "--yes");
    expect(refused).toMatchObject({ code: 3, stderr: expect.stringContaining("  --restart shop/db\n") });
    const renamed = await folder.run("deploy", "--yes", "--restart", "shop/db", "--json");
    expect(JSON.parse(renamed.stdout)).toMatchObject({ ok: true, outcomes: [{ action: "rename", status: "done" }] });
    const settled = await folder.run("diff", "--exit-code", "--json");
    expect([settled.code, JSON.parse(settled.stdout).changes]).toEqual([0, []]);

    folder.write("main.ts", "this does not compile");
    expect((await folder.run("destroy", "shop")).code).toBe(3);
    expect((await instance("db2")).status).toBe("Running");
    expect((await folder.run("destroy", "shop", "--yes")).code).toBe(0);
    expect(await exists("db2")).toBe(false);
  });

  it("names the user's line for a refused plan and for a failed change", async () => {
    const folder = folderWith(app("bad", `new cdk.Container(stack, "lost", { profiles: ["nowhere"] });`));
    expect(await folder.run("diff")).toMatchObject({ code: 1, stderr: expect.stringMatching(/bad\/lost.*main\.ts:4/) });

    folder.write(
      "main.ts",
      app("bad", `new cdk.Profile(stack, "odd", { config: { "cloud-init.network-config": "nonsense" } });`),
    );
    const failed = await folder.run("deploy", "--yes");
    expect(failed).toMatchObject({ code: 1, stdout: expect.stringMatching(/Failed\n.*bad\/odd.*main\.ts:4/) });
  });

  it("deploys a saved plan from another folder, files and all", async () => {
    const here = folderWith(
      app(
        "site",
        `const web = new cdk.Container(stack, "web", { image: "busybox" });
        new cdk.GuestFile(web, "page", { path: "/index.html", source: "index.html" });`,
      ),
    );
    here.write("index.html", "hello");
    expect((await here.run("diff", "--out", "review/plan.json")).code).toBe(0);
    here.write("index.html", "edited since");

    const there = cli.folder({}, server.sandbox.env);
    cpSync(join(here.dir, "review"), there.dir, { recursive: true });
    expect(await there.run("deploy", "--plan", "plan.json", "--yes")).toMatchObject({ code: 0 });
    expect(await server.sh("web", "cat /index.html")).toBe("hello");
    expect((await there.run("deploy", "--plan", "plan.json", "--yes")).code).toBe(1);
  });

  it("asks at a terminal, where --yes is no consent to lose data", async () => {
    const folder = folderWith(app("ask", `new cdk.Container(stack, "asked", { running: false });`));
    const answering = async (question: string, answer: string, ...args: string[]) => {
      const running = folder.startAtTerminal("deploy", ...args);
      await running.printed(question);
      running.child.stdin.write(answer);
      return running.result;
    };
    expect((await answering("Apply this plan?", "\r")).code).toBe(3);
    expect(await exists("asked")).toBe(false);
    const approved = await answering("Apply this plan?", "y\r");
    expect(approved).toMatchObject({ code: 0, stdout: expect.stringContaining("\u001b[32m+ create") });

    folder.write("main.ts", app("ask", ""));
    folder.env.NO_COLOR = "1";
    const plain = await folder.startAtTerminal("diff").result;
    expect(plain.stdout).toContain("- delete container asked");
    expect(stripVTControlCharacters(plain.stdout)).toBe(plain.stdout);
    expect((await answering("Allow the loss of data?", "\u0003", "--yes")).code).toBe(3);
    expect(await exists("asked")).toBe(true);
    expect((await answering("Allow the loss of data?", "yes\r", "--yes")).code).toBe(0);
    expect(await exists("asked")).toBe(false);
  });

  it("starts nothing new after Ctrl-C, and exits at once after a second", async () => {
    const waitingFor = (flag: string) =>
      app(
        "slow",
        `const host = new cdk.Container(stack, "host", { image: "busybox" });
        const script = "echo waiting $((6 * 7)); until [ -e /${flag} ]; do sleep 0.1; done";
        const wait = new cdk.GuestCommand(host, "wait", { command: ["sh", "-c", script] });
        new cdk.Profile(stack, "later").node.addDependency(wait);`,
      );
    const folder = folderWith(waitingFor("go"));
    const interrupted = async () => {
      const running = folder.start("deploy", "--yes");
      await running.printed("waiting 42");
      running.child.kill("SIGINT");
      await running.printed("Interrupted.");
      return running;
    };

    const patient = await interrupted();
    await server.sh("host", "touch /go");
    expect(await patient.result).toMatchObject({ code: 1, stdout: expect.stringMatching(/Skipped\n.*slow\/later/) });

    folder.write("main.ts", waitingFor("never"));
    const impatient = await interrupted();
    const pressing = setInterval(() => impatient.child.kill("SIGINT"), 100);
    const result = await impatient.result.finally(() => clearInterval(pressing));
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("Stopped at once.") });
  });

  it("prints a way back that works, and releases a stack without its code", async () => {
    const kept = (cpu: number) =>
      app("keep", `new cdk.Container(stack, "kept", { running: false, limits: { cpu: ${cpu} } });`);
    const folder = folderWith(kept(1));
    await folder.run("deploy", "--yes");
    folder.write("main.ts", kept(2));
    const { stdout } = await folder.run("deploy", "--yes", "--snapshot");
    expect((await instance("kept")).config["limits.cpu"]).toBe("2");
    await server.sandbox.run(["sh", "-c", /To go back.*\n(.*)/.exec(stdout)![1]!]);
    expect((await instance("kept")).config["limits.cpu"]).toBe("1");

    expect((await cli.folder({}, server.sandbox.env).run("release", "keep", "--yes")).code).toBe(0);
    expect((await instance("kept")).config["user.lxdcdk"]).toBeUndefined();
    expect((await folder.run("deploy", "--yes")).stderr).toContain("--adopt keep/kept");
  });
});

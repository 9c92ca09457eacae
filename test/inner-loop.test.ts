import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { type AppFolder, useCli } from "./support/cli.js";
import { describeOneServer, usually } from "./support/servers.js";

const cli = useCli();

const app = (body: string, stack = `"shop"`) => `
import { App, Container, GuestFile, Profile, Project, Stack } from "lxdcdk";
import { Construct } from "constructs";
const app = new App({ name: "shop" });
const stack = new Stack(app, ${stack});
${body}
app.synth();
`;

usually("lxd").describeServers("exec", (server) => {
  let folder: AppFolder;
  beforeAll(async () => {
    const body = `
      new Project(stack, "tenant", { features: { images: false, profiles: false } });
      new Container(new Construct(stack, "db"), "host", { image: "busybox", name: "pg" });
      const web = new Construct(stack, "web");
      for (const id of ["a", "b"]) new Container(web, id, { name: "web-" + id });`;
    folder = cli.folder({ "main.ts": app(body, `"shop", { project: "tenant" }`) }, server.sandbox.env);
    expect(await folder.run("deploy", "--yes")).toMatchObject({ code: 0 });
  });

  it("finds the project and the instance, keeps the streams apart, and gives the exit code", async () => {
    const script = 'echo "$1 $A $PWD $(id -u)"; echo problem >&2; exit 7';
    const flags = ["--env", "A=b=c", "--cwd", "/tmp", "--user", "12"];
    expect(await folder.run("exec", "shop/db", ...flags, "--", "sh", "-c", script, "sh", "$(x) --json")).toEqual({
      code: 7,
      stdout: "$(x) --json b=c /tmp 12\n",
      stderr: "problem\n",
    });
  });

  it("says where -- belongs, if it took a flag of the command for its own", async () => {
    const { code, stderr } = await folder.run("exec", "shop/db", "sh", "-c", "true");
    expect([code, stderr]).toEqual([1, expect.stringContaining("put -- before the command")]);
    for (const words of [["shop/db"], ["shop/db", "--user", "me", "--", "id"]]) {
      const other = await folder.run("exec", ...words);
      expect([other.code, other.stderr]).toEqual([1, expect.not.stringContaining("put --")]);
    }
  });

  it("passes bytes through unchanged, also where there is no app", () => {
    const input = Buffer.from(Array.from({ length: 3_000_000 }, (_, index) => (index * 7) % 256));
    const { dir, env } = cli.folder({}, server.sandbox.env);
    const options = { cwd: dir, env: { ...process.env, ...env }, input, maxBuffer: 2 ** 24 };
    const { status, stdout } = spawnSync(process.execPath, [cli.bin, "exec", "shop/db/host", "--", "cat"], options);
    expect([status, stdout.equals(input)]).toEqual([0, true]);
  });

  it("holds the command back while nothing reads its output", async () => {
    const { dir, env } = cli.folder({}, server.sandbox.env);
    const script = "head -c 100000000 /dev/zero; touch /ended";
    const args = [cli.bin, "exec", "shop/db", "--", "sh", "-c", script];
    const child = spawn(process.execPath, args, { cwd: dir, env: { ...process.env, ...env } });
    onTestFinished(() => void child.kill());
    await once(child.stdout, "readable");
    await setTimeout(2000);
    expect(await server.cli("exec", "--project", "tenant", "pg", "--", "ls", "/")).not.toContain("ended");
    let size = 0;
    for await (const chunk of child.stdout) size += chunk.length;
    expect(size).toBe(100_000_000);
  });

  it("says that a program is missing, and does not guess the server of a broken app", async () => {
    const missing = await folder.run("exec", "shop/db", "--", "nosuch");
    expect(missing).toMatchObject({ code: 127, stderr: "nosuch: command not found\n" });
    const broken = cli.folder({ "main.ts": "throw new Error('broken');" }, server.sandbox.env);
    expect(await broken.run("exec", "shop/db", "--", "echo", "ran")).toMatchObject({ code: 1, stdout: "" });
  });

  it("gives the command the terminal, where Ctrl-C reaches it", async () => {
    const script = 'trap "exit 9" INT; stty size; read word; echo "got $word"; while :; do sleep 0.1; done';
    const running = folder.startAtTerminal("exec", "shop/db", "--", "sh", "-c", script);
    await running.printed("40 120");
    running.child.stdin.write("it\r");
    await running.printed("got it");
    running.child.stdin.write("\x03");
    expect((await running.result).code).toBe(9);
  });

  it("passes a signal on", async () => {
    const script = 'trap "exit 5" TERM; echo ready; while :; do sleep 0.1; done';
    const running = folder.start("exec", "shop/db", "--", "sh", "-c", script);
    await running.printed("ready");
    running.child.kill("SIGTERM");
    expect((await running.result).code).toBe(5);
  });

  it("prints JSON", async () => {
    const { stdout } = await folder.run("exec", "shop/db", "--json", "--", "echo", "hello");
    const expected = { path: "shop/db/host", project: "tenant", name: "pg", exitCode: 0, stdout: "hello\n" };
    expect(JSON.parse(stdout)).toMatchObject(expected);
  });

  it.each([
    ["shop/web", "shop/web has 2 instances"],
    ["shop/web/a", "is stopped"],
    ["shop/db/hots", "such as shop/db/host"],
    ["other/db", "No instance is deployed at other/db"],
  ])("says why it cannot run in %s", async (path, message) => {
    expect(await folder.run("exec", path, "--", "true")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  });

  it("is listed by its home project", async () => {
    const namesIn = async (project: string) =>
      JSON.parse((await folder.run("ls", "--json", "--project", project)).stdout).map(({ name }: any) => name);
    expect([await namesIn("tenant"), await namesIn("default")]).toEqual([["shop"], []]);
  });
});

describeOneServer("incus", "the inner loop", (server) => {
  const site = (more = "") =>
    app(`
      import { memory } from "./settings.js";
      const web = new Container(stack, "web", { image: "busybox", limits: { memory } });
      new GuestFile(web, "page", { path: "/page", source: "page.txt" });
      ${more}`);
  const files = { "settings.ts": 'export const memory = "64MiB";', "page.txt": "one" };

  /** Starts a watch, and gives a function that makes an edit and returns what the next run prints. */
  async function startWatch(folder: AppFolder, ...flags: string[]) {
    const running = folder.start("watch", ...flags);
    onTestFinished(() => void running.child.kill());
    let screen = "";
    for (const stream of [running.child.stdout, running.child.stderr]) {
      stream.on("data", (text) => {
        screen += text;
      });
    }
    const after = async (edit: () => void) => {
      screen = "";
      edit();
      await vi.waitFor(() => expect(screen).toContain("Watching for changes"), { timeout: 120_000 });
      return screen;
    };
    const expectRest = async () => {
      screen = "";
      await setTimeout(4000);
      expect(screen.trim()).toBe("");
    };
    return { running, after, expectRest, first: await after(() => {}) };
  }

  it("deploys each edit that needs no consent, and goes on after a broken app", async () => {
    const old =
      'new GuestFile(new Container(stack, "old", { image: "busybox" }), "f", { path: "/f", content: "kept" });';
    const folder = cli.folder({ ...files, "main.ts": site(old) }, server.sandbox.env);
    const { running, after, expectRest } = await startWatch(folder, "--deploy");
    expect(await server.sh("web", "cat /page")).toBe("one");
    await expectRest();

    await after(() => {
      folder.write("page.txt~", "two");
      renameSync(join(folder.dir, "page.txt~"), join(folder.dir, "page.txt"));
    });
    expect(await server.sh("web", "cat /page")).toBe("two");

    expect(await after(() => folder.write("settings.ts", "export const memory = ;"))).toContain("settings.ts");
    await after(() => folder.write("settings.ts", 'export const memory = "96MiB";'));
    expect(await server.cli("config", "get", "web", "limits.memory")).toContain("96MiB");

    const added = 'new GuestFile(web, "late", { path: "/late", source: "late.txt" });';
    expect(await after(() => folder.write("main.ts", site(added)))).toContain("late.txt");
    expect(await after(() => folder.write("late.txt", "here"))).toMatch(
      /shop\/old.*skipped, because it needs consent/s,
    );
    expect(await server.sh("web", "cat /late")).toBe("here");
    expect(await server.sh("old", "cat /f")).toBe("kept");

    await after(() => folder.write("main.ts", site(added.replace("late.txt", "build/out/late.txt"))));
    mkdirSync(join(folder.dir, "build/out"), { recursive: true });
    await setTimeout(200);
    await after(() => folder.write("build/out/late.txt", "built"));
    expect(await server.sh("web", "cat /late")).toBe("built");

    running.child.kill("SIGINT");
    expect((await running.result).code).toBe(0);
  });

  it("only plans without --deploy, also an app that needs tsx", async () => {
    const folder = cli.folder({ ...files, "main.ts": site('await import("./late.js");') }, server.sandbox.env);
    const { after, expectRest, first } = await startWatch(folder);
    expect(first).toContain("late.js");
    await after(() => folder.write("late.ts", "export {};"));
    expect(await after(() => folder.write("settings.ts", 'export const memory = "128MiB";'))).toContain("→ 128MiB");
    await expectRest();
    expect(await server.cli("config", "get", "web", "limits.memory")).toContain("96MiB");
  });

  it("prints the code for edits by hand, which then plans no change to what is there", async () => {
    const declared = `
      const base = new Profile(stack, "base", { limits: { cpu: 1 } });
      const box = new Container(stack, "box", { image: "busybox", profiles: ["default", base] });
      new GuestFile(box, "motd", { path: "/motd", content: "hello", owner: "root" });`;
    const folder = cli.folder({ "main.ts": app(declared, `"edited"`) }, server.sandbox.env);
    expect(await folder.run("deploy", "--yes")).toMatchObject({ code: 0 });
    await server.cli("profile", "set", "base", "limits.cpu=2");
    await server.cli("config", "set", "box", "limits.memory=80MiB");
    await server.sh("box", `printf 'by \`hand\` \${x}' >/motd`);
    await server.sh("box", "echo app:x:1234:1234::/:/bin/sh >>/etc/passwd && chown 1234:77 /motd");

    const { stdout, stderr } = await folder.run("import", "--only", "edited/*");
    expect(stderr).toMatch(/edited\/box\b.*differs from the code in limits.memory/s);
    expect(stderr).toMatch(/edited\/box\/motd\b.*differs from the code in content, gid, owner/s);
    expect(stdout).toMatch(/owner: "app",\s+gid: 77/);
    folder.write("main.ts", app(stdout.replace("(scope,", '(stack.node.findChild("box"),'), `"edited"`));
    const planned = await folder.run("plan", "--json");
    expect(planned.code, stdout + planned.stderr).toBe(0);
    const plan = JSON.parse(planned.stdout);
    expect(plan.changes.filter(({ impact, fields }: any) => impact !== "none" || fields.length > 0)).toEqual([]);

    expect(await folder.run("import", "--only", "edited/nothing")).toMatchObject({ code: 1, stdout: "" });
  });
});

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { type AppFolder, type CliResult, REPOSITORY, useCli } from "./support/cli.js";
import { describeOneServer } from "./support/servers.js";

const cli = useCli();

/** `before` is on line 9, and `after` on line 11. */
const app = (before: string, after = "") => `import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Annotations, App, Aspects, Profile, Stack } from "lxdcdk";
const app = new App();
const stack = new Stack(app, "shop");
const [a, b] = ["a", "b"].map((id) => new Profile(stack, id)), add = () => new Profile(stack, "late");
${before}
app.synth();
${after}
`;
const forgetting = (body: string) => app(`async function build() { ${body} } build();`);
const REPLYING = `const server = net.createServer((peer) => setTimeout(() => peer.end("hi"), 50)).listen("reply.socket").unref();`;
const LATE = /shop\/late.*main\.\w+:8.*after app\.synth\(\).*await/s;

const hasManifest = ({ dir }: AppFolder) => existsSync(join(dir, "lxdcdk.out/manifest.json"));

function node({ dir, env }: AppFolder, ...args: string[]): Promise<CliResult> {
  return new Promise((resolve) => {
    const options = { cwd: dir, env: { ...process.env, ...env } };
    const child = execFile(process.execPath, args, options, (_error, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
}

const BAD_ENDINGS: Record<string, [source: string, message: RegExp]> = {
  "adds a resource after a resolved promise": [forgetting("await null; await null; add();"), LATE],
  "adds a resource after a timer": [forgetting("await sleep(300); add();"), LATE],
  "adds a resource after reading a file": [forgetting(`await readFile("main.ts"); add();`), LATE],
  "adds a resource after an import": [forgetting(`await import("./other.ts"); add();`), LATE],
  "adds a resource in the callback of a child process": [app(`execFile("sleep", ["0.2"], add);`), LATE],
  "adds a resource in the callback of a socket": [
    app(`${REPLYING} net.connect("reply.socket").on("data", add);`),
    LATE,
  ],
  "adds a resource in the callback of a key derivation": [
    app(`(await import("node:crypto")).scrypt("a", "b", 64, add);`),
    LATE,
  ],
  "adds a resource in an interval": [app("const timer = setInterval(() => add(clearInterval(timer)), 200);"), LATE],
  "throws in a function that is not awaited": [forgetting(`throw new Error("boom");`), /main\.ts:9\n.*boom/],
  "throws there after a timer": [forgetting(`await sleep(100); throw new Error("boom");`), /main\.ts:9\n.*boom/],
  "throws in a callback": [app(`setTimeout(() => { throw new Error("boom"); }, 100);`), /main\.ts:9\n.*boom/],
  "throws while the top level waits": [app(`Promise.reject(new Error("boom")); await sleep(20);`), /boom/],
  "throws after synth": [app("", `throw new Error("boom");`), /main\.ts:11\n.*boom/],
  "never calls synth": ["export {};", /never called synth/],
  "exits before synth": [app("process.exit(0);"), /main\.ts:9\n.*process\.exit\(0\)/],
  "exits after synth": [app("", "process.exit(0);"), /main\.ts:11\n.*process\.exit\(0\)/],
  "exits through an import, and catches that": [
    app(`import { exit } from "node:process"; try { exit(); } catch {}`),
    /process\.exit\(\)/,
  ],
  "sets an exit code": [app("process.exitCode = 3;"), /exitCode to 3/],
  "sets an exit code later": [forgetting("await sleep(100); process.exitCode = 1;"), /exitCode to 1/],
  "awaits for ever at the top level": [app("", "await new Promise(() => {});"), /never ends/],
  "awaits for ever in a function": [forgetting("await new Promise(() => {}); add();"), /main\.ts:9\n.*not returned/],
  "would add a resource after a minute": [forgetting("await sleep(60_000); add();"), /main\.ts:9\n.*not returned/],
  "would do so beside the loser of a race": [
    app(
      `const nap = async () => { await sleep(1e5); }; await Promise.race([nap(), 1]); (async () => add(await nap()))();`,
    ),
    /main\.ts:9\n.*not returned/,
  ],
  "removes a resource late": [app("", `stack.node.tryRemoveChild("a");`), /shop\/a.*removed after app\.synth/s],
  "adds a dependency late": [app("", "a.node.addDependency(b);"), /shop\/a.*dependency.*after app\.synth/s],
  "adds an aspect late": [app("", "Aspects.of(app).add({ visit() {} });"), /aspect.*after app\.synth/],
  "adds an error late": [app("", `Annotations.of(b).addError("no");`), /shop\/b.*after app\.synth/s],
};

describe("the command line", () => {
  it.concurrent.for(Object.keys(BAD_ENDINGS))("refuses an app that %s", async (name, { expect }) => {
    const [source, message] = BAD_ENDINGS[name]!;
    const folder = cli.folder({ "main.ts": source, "other.ts": "export {};" });
    const { code, stdout, stderr } = await folder.run("synth");
    expect(stderr).toMatch(message);
    expect(stderr.match(/^error:/gm)).toHaveLength(1);
    expect({ code, stdout, hasManifest: hasManifest(folder) }).toEqual({ code: 1, stdout: "", hasManifest: false });
  });

  it.concurrent.for<[string, string, RegExp]>([
    ["finishes harmless work after synth", forgetting(`await readFile("main.ts"); await sleep(50);`), /^$/],
    ["calls synth in a function", app("async function main() { await sleep(50);", "} main();"), /^$/],
    ["clears or unrefs its timers", app("clearTimeout(setTimeout(add, 1e5)); setInterval(() => {}, 9).unref();"), /^$/],
    ["uses crypto synchronously", app(`(await import("node:crypto")).randomBytes(8);`), /^$/],
    ["keeps a promise that never settles", app("new Promise(() => {}).then(() => {});"), /^$/],
    ["takes its exit code back", app("process.exitCode = 1; await sleep(5);", "process.exitCode = 0;"), /^$/],
    ["loops on a timer with unref", forgetting("for (;;) await sleep(50, 0, { ref: false });"), /^$/],
    ["leaves an interval", app("setInterval(() => {}, 50);"), /^warning:.*left a timer open/s],
    [
      "leaves a connection",
      app(`net.createServer().listen("idle.socket"); net.connect("idle.socket");`),
      /^warning:.*left a server and a connection open/s,
    ],
    [
      "leaves the loser of a race",
      app(
        "const nap = async () => { await sleep(1e5); }, limit = async () => { await nap(); }; await Promise.race([limit(), 1]);",
      ),
      /^warning:.*left a timer open/s,
    ],
  ])("accepts an app that %s", async ([, source, message], { expect }) => {
    const folder = cli.folder({ "main.ts": source });
    const { code, stdout, stderr } = await folder.run("synth", "--json");
    expect(stderr).toMatch(message);
    expect(code).toBe(0);
    expect(JSON.parse(folder.read("lxdcdk.out/manifest.json"))).toEqual(JSON.parse(stdout));
  });
});

describe("an app that is run directly", () => {
  const tsx = join(REPOSITORY, "node_modules/tsx/dist/cli.mjs");

  it.concurrent.for(["adds a resource after a timer", "removes a resource late"])(
    "fails and leaves no manifest if it %s",
    async (name, { expect }) => {
      const [source, message] = BAD_ENDINGS[name]!;
      const folder = cli.folder({ "main.mjs": source });
      expect(await node(folder, "main.mjs")).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
      expect(hasManifest(folder)).toBe(false);
    },
  );

  it("keeps its manifest if it stops itself with the code 0", async () => {
    const folder = cli.folder({ "main.mjs": app("setInterval(() => {}, 50);", "process.exit(0);") });
    expect(await node(folder, "main.mjs")).toMatchObject({ code: 0, stderr: "" });
    expect(hasManifest(folder)).toBe(true);
  });

  it("keeps its manifest under tsx only if it ends well", async () => {
    const folder = cli.folder({ "good.mts": forgetting("await sleep(50);"), "bad.mts": app("setTimeout(add, 50);") });
    expect(await node(folder, tsx, "good.mts")).toMatchObject({ code: 0, stderr: "" });
    expect(hasManifest(folder)).toBe(true);
    expect(await node(folder, tsx, "bad.mts")).toMatchObject({ code: 1 });
    expect(hasManifest(folder)).toBe(false);
  });
});

it("lets a test change an app after synth", async () => {
  const folder = cli.folder({
    "main.test.mjs": `import { test } from "node:test";
      import { App, Stack } from "lxdcdk";
      test("late", () => { const app = new App(); app.synth(); new Stack(app, "s"); });`,
  });
  expect(await node(folder, "main.test.mjs")).toMatchObject({ code: 0, stdout: expect.stringMatching(/pass 1\b/) });
});

describeOneServer("incus", "with a server", (server) => {
  const profiles = async () => (await server.api("GET", "/1.0/profiles")).map((url: string) => url.split("/").pop());

  it("deploys nothing of an app that has not ended well, and destroys without it", async () => {
    const folder = cli.folder({ "main.ts": app("add();") }, server.sandbox.env);
    expect(await folder.run("deploy", "--yes")).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining("warning"),
    });

    for (const name of ["adds a resource after a timer", "exits after synth", "awaits for ever at the top level"]) {
      const [source, message] = BAD_ENDINGS[name]!;
      folder.write("main.ts", source);
      expect(await folder.run("deploy", "--yes")).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
      expect(await profiles()).toContain("late");
    }
    folder.write("main.ts", app("add();"));
    expect(await folder.run("diff", "--exit-code")).toMatchObject({ code: 0 });

    folder.write("main.ts", app("setTimeout(() => { process.exitCode = 7; process.exit(9); }, 1);"));
    expect(await folder.run("destroy", "shop", "--yes")).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/process\.exit\(9\).*The app did not load/s),
    });
    expect(await profiles()).toEqual(["default"]);
  });

  it("stops at the prompt if an app that was taken to be complete adds a resource", async () => {
    const source = app(`import { existsSync } from "node:fs"; setInterval(() => existsSync("go") && add(), 20);`);
    const folder = cli.folder({ "main.ts": source }, { ...server.sandbox.env, CI: "" });
    const { printed, result } = folder.startAtTerminal("deploy");
    await printed("2 to create");
    folder.write("go", "");
    expect(await result).toMatchObject({ code: 1, stdout: expect.stringMatching(LATE) });
    expect(hasManifest(folder)).toBe(false);
    expect(await profiles()).toEqual(["default"]);
  });
});

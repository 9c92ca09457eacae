import { execFile } from "node:child_process";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { type AppFolder, type CliResult, useCli } from "../support/cli.js";
import { app, BAD_ENDINGS, forgetting, hasManifest } from "../support/endings.js";
import { REPOSITORY } from "../support/repository.js";

const cli = useCli();

function node({ dir, env }: AppFolder, ...args: string[]): Promise<CliResult> {
  return new Promise((resolve) => {
    const options = { cwd: dir, env: { ...process.env, ...env } };
    const child = execFile(process.execPath, args, options, (_error, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
}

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

import { readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { type AppFolder, useCli } from "../support/cli.js";

const cli = useCli();

const app = (top: string, value: string) => `import { App, Output, Stack } from "lxdcdk";
${top}
const app = new App();
new Output(new Stack(app, "shop"), "value", { value: ${value} });
app.synth();
`;

async function outputOf(folder: AppFolder): Promise<unknown> {
  const { code, stdout, stderr } = await folder.run("synth", "--json");
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout).stacks[0].outputs.value.value;
}

const HAS_LOADER = "void (() => import('node:os'));";

it.each([
  ["alone", ""],
  ["with tsx", HAS_LOADER],
])("gives an app's modules their own place, order and single state, when Node runs it %s", async (_, more) => {
  const folder = cli.folder({
    "main.ts": app(
      `import { count } from "./lib/index.js"; import "./lib/other"; import { where } from "./lib"; ${more}
       const text = \`\nfrom "./nothing";\n\`;`,
      "[count(), where, text.length, App.name]",
    ),
    "lib/index.ts": "let n = 0; export const count = () => ++n; export const where = import.meta.url;",
    "lib/other.ts": 'import { count } from "./index.ts"; count();',
  });
  expect(await outputOf(folder)).toEqual([2, `file://${folder.dir}/lib/index.ts`, 19, expect.stringContaining("App")]);
});

it("keeps text that looks like an import", async () => {
  const source = 'import a from "./a.js";';
  const folder = cli.folder({ "main.ts": app(`const text = \`\n${source}\n\`;`, "text"), "a.ts": "export default 1" });
  expect(await outputOf(folder)).toBe(`\n${source}\n`);
});

it("sees an edit that keeps a file's size and time", async () => {
  const folder = cli.folder({ "main.ts": app('import { it } from "./it.js";', "it"), "it.ts": "export const it = 1;" });
  expect(await outputOf(folder)).toBe(1);
  const { atime, mtime } = statSync(join(folder.dir, "it.ts"));
  folder.write("it.ts", "export const it = 2;");
  utimesSync(join(folder.dir, "it.ts"), atime, mtime);
  expect(await outputOf(folder)).toBe(2);
});

it("replaces a damaged code cache", async () => {
  const folder = cli.folder({ "main.ts": app("", "1") });
  await outputOf(folder);
  const dist = join(cli.bin, "../../dist");
  const [cache = ""] = readdirSync(dist).filter((name) => /^synth-.*\.cache$/.test(name));
  writeFileSync(join(dist, cache), "damaged");
  expect(await outputOf(folder)).toBe(1);
  expect(statSync(join(dist, cache)).size).toBeGreaterThan(1000);
});

it("names the line of the app that threw", async () => {
  const folder = cli.folder({
    "main.ts": app('import "./broken.js";', "1"),
    "broken.ts": 'type Unused = 1;\n\nthrow new Error("on purpose");',
  });
  expect((await folder.run("synth")).stderr).toMatch(/broken\.ts:3/);
});

it("names the module that lacks an export", async () => {
  const folder = cli.folder({ "main.ts": app('import { b } from "./a.js";', "b"), "a.ts": "export const a = 1;" });
  expect((await folder.run("synth")).stderr).toContain("'a.ts' does not provide an export named 'b'");
});

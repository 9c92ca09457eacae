import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { useCli } from "../support/cli.js";

const cli = useCli();

const app = (body: string) => `import { App, Container, Context, Stack, Stage } from "lxdcdk";
const app = new App();
${body}
app.synth();
`;
const staged = app(`new Stack(new Stage(app, Context.of(app).string("env", "prod")), "shop");
new Stack(app, Context.of(app).boolean("ha", true) ? "pair" : "single");`);
const stacksIn = ({ stdout }: { stdout: string }) => JSON.parse(stdout).stacks.map(({ name }: any) => name);

it("refuses a mistyped context key, also in a command that could do without the app, and warns of an unused one", async () => {
  const folder = cli.folder({ "main.ts": staged });
  const mistyped = await folder.run("destroy", "prod-shop", "--yes", "--context", "evn=staging");
  expect(mistyped).toMatchObject({
    code: 1,
    stderr: 'error: The app never asked for the context key "evn".\n  Did you mean "env"?\n',
  });
  expect(existsSync(join(folder.dir, "lxdcdk.out/manifest.json"))).toBe(false);
  const unused = ["synth", "--quiet", "--context", "env=qa", "--context", "envs=a"];
  expect(await folder.run(...unused)).toMatchObject({ code: 0, stderr: expect.stringMatching(/^warning: .*"envs"/) });
  expect(await folder.run(...unused, "--strict")).toMatchObject({ code: 1 });
});

it("takes defaults from lxdcdk.json, as editors save it, and globs of stack names", async () => {
  const settings = { app: "infra/app.ts", remote: "paris:", context: { env: "qa", ha: false } };
  const folder = cli.folder({
    "infra/app.ts": staged,
    "lxdcdk.json": `\ufeff${JSON.stringify(settings, null, 2).replaceAll("\n", "\r\n")}`,
  });
  expect(stacksIn(await folder.run("synth", "--json"))).toEqual(["qa-shop", "single"]);
  expect(stacksIn(await folder.run("synth", "--json", "dev-*", "--context", "env=dev"))).toEqual(["dev-shop"]);
  expect((await folder.run("ls")).stderr).toContain('"paris"');
  folder.write("lxdcdk.json", '{ "contxt": {} }');
  expect(await folder.run("synth")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/lxdcdk.json.*Did you mean "context"/s),
  });
});

it("reports one mistake in a helper once, with the lines that call it", async () => {
  const main = app(`const stack = new Stack(app, "shop");
const web = (id: string) => new Container(stack, id, { limits: { memory: "2 gigs" } });
web("first");
for (let index = 0; index < 26; index++) web("web" + index);`);
  const { stderr } = await cli.folder({ "main.ts": main }).run("synth");
  expect(stderr).toMatch(
    /^error: shop\/first limits.memory \(main.ts:4\)\n.*\n {2}The same in shop\/web0, .*web25\.\n {2}Called from main.ts:5, main.ts:6\.\n$/,
  );
});

it("knows what other tools call its commands", async () => {
  expect(await cli.folder().run("preview")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Did you mean diff?"),
  });
});

it("puts an error into the Markdown", async () => {
  const { code, stdout } = await cli.folder({ "main.ts": app('new Stack(app, "no good");') }).run("diff", "--markdown");
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^### The plan failed\n\n```text\nerror: no good/)]);
});

it("does not go on without an app that fails, where --context or a glob was to pick the stacks", async () => {
  const folder = cli.folder({ "main.ts": app('Context.of(app).oneOf("env", ["staging", "prod"]);') });
  for (const args of [["shop", "--context", "env=stagng"], ["shop*"]])
    expect(await folder.run("destroy", "--yes", ...args)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: .*must be one of/s),
    });
});

import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { useCli } from "../support/cli.js";

const cli = useCli();

const app = (body: string) => `import { App, Container, Profile, Stack } from "lxdcdk";
const app = new App();
const stack = new Stack(app, "shop");
${body}
app.synth();
`;
const shop = app(`new Container(stack, "db", { image: "busybox", profiles: [new Profile(stack, "base")] });`);
const names = (json: string) => JSON.parse(json).stacks[0].resources.map((resource: any) => resource.name);

describe("synth", () => {
  it("prints and writes one manifest, which --app reads back", async () => {
    const folder = cli.folder({ "main.ts": shop });
    const printed = parse((await folder.run("synth")).stdout);
    expect(printed.stacks[0].resources).toHaveLength(2);
    expect(JSON.parse(folder.read("lxdcdk.out/manifest.json"))).toEqual(printed);

    folder.write("main.ts", "throw new Error('must not run');");
    expect(JSON.parse((await folder.run("synth", "--json", "--app", "lxdcdk.out")).stdout)).toEqual(printed);
  });

  it.each(["module", "commonjs"])("loads a %s package as users write it", async (type) => {
    const { code, stdout, stderr } = await cli
      .folder({
        "package.json": JSON.stringify({ type }),
        "my infra/names.ts": `export enum Name { Db = "db" }`,
        "my infra/app #1.ts": `\uFEFF${app(`import { Name } from "./names";
          await Promise.resolve();
          console.log("chatter");
          setInterval(() => console.log("more chatter"), 1);
          new Container(stack, Name.Db, { name: app.node.tryGetContext("name"), description: app.node.tryGetContext("note") });`).replaceAll(
          "\n",
          "\r\n",
        )}`,
      })
      .run("--app", "my infra/app #1.ts", "synth", "--json", "--context", "name=db2", "--context", "note=a=b");
    expect(stderr).toContain("chatter");
    expect(names(stdout)).toEqual(["db2"]);
    expect(stdout).toContain('"a=b"');
    expect(code).toBe(0);
  });

  it("gives an imported file its folder, or says how to get it", async () => {
    const run = (type: string, expression: string) => {
      const main = app(`import { folder } from "./lib/place.js"; new Profile(stack, "p", { description: folder });`);
      const files = { "main.ts": main, "lib/place.ts": `export const folder: string = ${expression};` };
      return cli.folder({ ...files, "package.json": JSON.stringify({ type }) }).run("synth");
    };
    for (const expression of ["__dirname", "import.meta.dirname"]) {
      expect((await run("commonjs", expression)).stdout).toMatch(/description: \/.*\/lib\n/);
    }
    expect((await run("module", "__dirname")).stderr).toMatch(/lib\/place.ts:1.*Use import.meta.dirname/s);
  });

  it("stays quiet when its reader goes away", async () => {
    const many = app(`for (let n = 0; n < 2000; n++) new Container(stack, "c" + n);`);
    const { child, result } = cli.folder({ "main.ts": many }).start("synth", "--json");
    child.stdout.destroy();
    expect(await result).toMatchObject({ code: 0, stderr: "" });
  });
});

it("draws a graph without a server", async () => {
  const folder = cli.folder({ "main.ts": shop });
  const { stdout } = await folder.run("graph", "--json");
  expect(JSON.parse(stdout).edges).toEqual([{ from: "shop/db", to: "shop/base" }]);
  expect((await folder.run("graph", "--format", "dot")).stdout).toMatch(/^digraph \{.*n\d -> n\d;/s);
});

it("lists its commands", async () => {
  const { code, stdout } = await cli.folder().run("--help");
  expect(stdout).toMatch(/synth.*diff.*deploy.*destroy.*sandbox/s);
  expect(code).toBe(0);
});

describe("one clear message", () => {
  const main = (source: string) => ({ "main.ts": source });
  it.concurrent.for<[string, Record<string, string>, string, RegExp]>([
    ["no app", {}, "synth", /no app at .*main\.ts.*--app FILE/s],
    ["an app that throws", main(app(`throw new Error("boom");`)), "synth", /main\.ts:4\n.*boom/],
    ["an app that throws no Error", main(`throw "boom";`), "synth", /The app threw 'boom'/],
    ["an app that does not compile", main(app("const = 1;")), "synth", /main\.ts:4\n.*does not compile/],
    ["a missing import", main(`import "./nowhere.js";`), "synth", /nowhere\.js/],
    ["an app that never synthesizes", main(""), "synth", /app\.synth\(\)/],
    ["a misspelt property", main(app(`new Container(stack, "db", { imag: "x" });`)), "synth", /shop\/db.*main\.ts:4/],
    ["a damaged manifest", { "out/manifest.json": '{"version":' }, "synth --app out", /not valid JSON/],
    ["a folder with no manifest", { "out/x": "" }, "synth --app out", /Cannot read out\/manifest\.json/],
    ["an unknown stack", main(shop), "synth shp", /no stack named "shp".*shop/s],
    ["no server", main(shop), "diff", /no-server\.socket/],
    ["a context with no value", main(shop), "synth --context name", /key=value/],
    ["a concurrency of nothing", main(shop), "deploy --concurrency 0", /1 or more/],
    ["a destroy that names nothing", main(shop), "destroy --yes", /name the stacks, or give --all/],
    ["a destroy with a mistyped app", {}, "destroy shop --yes --app mian.ts", /no app at/],
    [
      "a destroy that contradicts the app",
      main(app(`new Stack(app, "bank", { remote: "prod" });`)),
      "destroy bank --yes --remote staging",
      /"prod", but --remote says "staging"/,
    ],
    ["a saved plan with a selection", {}, "deploy --plan p.json --only shop/db", /do not go with --plan/],
    ["a missing saved plan", {}, "deploy --plan p.json", /Cannot read p\.json/],
    ["a mistyped command", {}, "depoly", /Did you mean deploy/],
  ])("for %s", async ([, files, args, message], { expect }) => {
    const { code, stdout, stderr } = await cli.folder(files).run(...args.split(" "));
    expect(stderr).toMatch(message);
    expect(stderr.match(/^error:/gm)).toHaveLength(1);
    expect(stderr).not.toMatch(/^\s+at |--debug/m);
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  });

  it("has a stack trace with --debug", async () => {
    const { stderr } = await cli.folder(main(app(`throw new Error("boom");`))).run("synth", "--debug");
    expect(stderr).toMatch(/^\s+at .*main\.ts:4/m);
  });
});

describe("the import command", () => {
  it.each(["a b", "a/b", ""])("refuses the stack name %j before it looks for a server", async (name) => {
    const { code, stderr } = await cli.folder().run("import", "--stack", name);
    expect([code, stderr]).toEqual([1, expect.stringContaining("'--stack <name>' argument")]);
  });
});

import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { tool } from "../support/consumers.js";
import { usePackage } from "../support/package.js";

const { root, run, write, install, tarball } = usePackage();

const BODY = `
  const stack = new Stack(new App(), "shop");
  const db = new StatefulContainer(stack, "db", { image: "busybox" });
  new GuestPackage(db.container, "tree");
  assert.ok(db.container instanceof Container);
  synth(stack).assertCount({ kind: "guest-resource" }, 1);
  const before = synth(stack);
  db.container.addEnvironment("A", "b");
  assert.equal(planBetween(before, stack).changes.length, 1);
  new Container(stack, "bad", { imag: 1 });
  assert.throws(() => synth(stack), (error) => error instanceof LxdcdkError && /test\\.\\w+:\\d+/.test(error.message));
`;
const IMPORTS = [
  ["{ App, Container, GuestPackage, LxdcdkError, Stack }", "lxdcdk"],
  ["{ planBetween, synth }", "lxdcdk/testing"],
  ["{ StatefulContainer }", "library"],
  ["assert", "node:assert"],
];
const required = IMPORTS.map(([names, from]) => `const ${names} = require("${from}");`).join("\n");
const imported = IMPORTS.map(([names, from]) => `import ${names} from "${from}";`).join("\n");
const test = `test("the app", () => {${BODY}});`;

beforeAll(async () => {
  write("app", {
    "package.json": { private: true },
    "jest.test.js": `${required}\n${test}`,
    "vitest.test.mjs": `import { test } from "vitest";\n${imported}\n${test}`,
    "node.test.mjs": `import { test } from "node:test";\n${imported}\n${test}`,
    "node.test.cjs": `const { test } = require("node:test");\n${required}\n${test}`,
  });
  await install("app", tarball, "jest@30", ...["vitest", "typescript", "@types/node"].map(tool));
  // Below the app, the library's build finds the installed lxdcdk and compiler.
  write("app/library", { "package.json": { devDependencies: { lxdcdk: tarball } } });
  await run("app/library", [join(root, "app/node_modules/.bin/lxdcdk"), "init", "--library"]);
  const [{ filename }] = JSON.parse(await run("app/library", ["npm", "pack", "--json"]));
  await install("app", join("library", filename).replace(/^/, "./"));
});

it("runs under Jest's default mode, with a library that init made", async () => {
  const result = JSON.parse(await run("app", ["node_modules/.bin/jest", "--json", "jest.test.js"]));
  expect(result).toMatchObject({ success: true, numPassedTests: 1 });
});

it("runs under vitest", async () => {
  const result = JSON.parse(
    await run("app", ["node_modules/.bin/vitest", "run", "--reporter=json", "vitest.test.mjs"]),
  );
  expect(result).toMatchObject({ success: true, numPassedTests: 1 });
});

it("runs under node:test, imported and required", async () => {
  expect(await run("app", ["node", "--test", "node.test.mjs", "node.test.cjs"])).toMatch(/pass 2\b/);
});

it("has types for props that hold across two copies, in both kinds of module", async () => {
  cpSync(join(root, "app/node_modules/lxdcdk"), join(root, "app/node_modules/other"), { recursive: true });
  const other = JSON.parse(await run("app", ["cat", "node_modules/other/package.json"]));
  write("app/node_modules/other", { "package.json": { ...other, name: "other", version: "9.9.9" } });
  const code = `import * as one from "lxdcdk";
    import * as two from "other";
    const stack = new one.Stack(new one.App(), "shop");
    const volume: two.IVolume = new one.Volume(stack, "data", { pool: "default" });
    const network: two.INetwork = new one.Network(stack, "net");
    const profile: two.IResource<"profile"> = new one.Profile(stack, "base");
    const pool: two.Ref<"storage-pool"> = new one.StoragePool(stack, "tank", { driver: "dir" });
    const settings: one.InstanceSettings = { nics: { eth0: { network } }, mounts: { data: { volume, path: "/srv" } } };
    const props: two.ContainerProps = { ...settings, profiles: [profile], rootDisk: { pool } };
    const web = new two.Container(stack, "web", props);
    new one.GuestService(web, "web", { triggers: [new two.GuestPackage(web, "tree")] });
    new one.Rollout(stack, "all", { members: [web], before: () => ({ instance: web, command: ["true"] }) });
    new one.Image(stack, "golden", { instance: new two.InstanceSnapshot(stack, "clean", { instance: web }) });
    const peer = new two.NetworkPeer(stack, "peer", { network, targetNetwork: "other" });
    new one.NetworkAcl(stack, "acl", { ingress: [{ action: "allow", source: peer }] });
    // @ts-expect-error: the classes themselves are two types, or this test would show nothing.
    const container: one.Container = web;`;
  const compilerOptions = { strict: true, module: "node16", target: "es2023", types: ["node"], noEmit: true };
  write("app", {
    "two.mts": code,
    "two.cts": code,
    "tsconfig.json": { compilerOptions, files: ["two.mts", "two.cts"] },
  });
  expect(await run("app", ["node_modules/.bin/tsc"])).toBe("");
});

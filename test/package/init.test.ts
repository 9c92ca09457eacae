import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { usePackage } from "../support/package.js";

const { root, run, write, read, install, tarball } = usePackage();
const npx = (folder: string, ...command: string[]) => run(folder, ["npx", "--no", "--", ...command]);
const npmTest = (folder: string, env = {}) => run(folder, ["npm", "test"], { CI: "true", ...env });
const packageOf = (folder: string) => JSON.parse(read(folder, "package.json"));

/** Runs the lxdcdk that the folder "app" installed. */
const initElsewhere = (folder: string, ...flags: string[]) =>
  run(folder, [join(root, "app/node_modules/.bin/lxdcdk"), "init", "--json", ...flags]).then(JSON.parse);

let installed: string;
beforeAll(async () => {
  write("app", {});
  await run("app", ["npm", "init", "--yes"]);
  await install("app", tarball);
  installed = packageOf("app").dependencies.lxdcdk;
  await npx("app", "lxdcdk", "init");
  await install("app");
});

describe("a new app, after `npm init`", () => {
  it("type-checks, passes its test and synthesizes at once", async () => {
    expect(packageOf("app").dependencies.lxdcdk).toBe(installed);
    expect(read("app", "main.ts")).toContain('new App({ name: "app" })');
    expect(await npx("app", "tsc", "--noEmit")).toBe("");
    expect(await npmTest("app")).toMatch(/pass 1\b/);
    expect(existsSync(join(root, "app/lxdcdk.out"))).toBe(false);
    expect(await npx("app", "lxdcdk", "synth")).toBe(read("app", "main.snapshot.yaml"));
  });

  it("fails its test with a diff after a change, until the snapshot is updated", async () => {
    write("app", { "main.ts": `await null;\n${read("app", "main.ts").replace("512MiB", "1GiB")}` });
    await expect(npmTest("app")).rejects.toThrow(/- +limits.memory: 512MiB\n.*\+ +limits.memory: 1GiB/);
    await npmTest("app", { UPDATE_SNAPSHOTS: "1" });
    expect(read("app", "main.snapshot.yaml")).toContain("limits.memory: 1GiB");
  });

  it("can be synthesized by one test several times, with other context", async () => {
    const script = `import { synthFile } from "lxdcdk/testing";
      const apps = await Promise.all(["one", "two"].map((image) => synthFile("main.ts", { context: { image } })));
      console.log(apps.map((app) => app.assertHas({ kind: "instance" }).options.image).join());`;
    expect(await run("app", ["node", "--input-type=module", "--eval", script])).toBe("one,two\n");
  });

  it("is left alone by a second init", async () => {
    const before = read("app", "package.json");
    expect(await initElsewhere("app")).toMatchObject({ created: [], updated: [] });
    expect(read("app", "package.json")).toBe(before);
  });
});

describe("a new library, in an empty folder", () => {
  const folder = "My Library (é)";

  it("gets the running lxdcdk, passes its test, and packs with peers and without tests", async () => {
    write(folder, {});
    await initElsewhere(folder, "--library");
    await install(folder);
    expect(await npmTest(folder)).toMatch(/pass 1\b/);
    const [{ name, files }] = JSON.parse(await run(folder, ["npm", "pack", "--json", "--dry-run"]));
    expect(name).toBe("my-library");
    expect(files.map(({ path }: any) => path).sort()).toEqual(["dist/index.d.ts", "dist/index.js", "package.json"]);
    expect(Object.keys(packageOf(folder).peerDependencies)).toEqual(["constructs", "lxdcdk"]);
  });

  it("makes an installed lxdcdk a development dependency", async () => {
    write("moved", { "package.json": { dependencies: { lxdcdk: "file:../x.tgz", yaml: "2" } } });
    await initElsewhere("moved", "--library");
    expect(packageOf("moved").dependencies).toEqual({ yaml: "2" });
    expect(packageOf("moved").devDependencies.lxdcdk).toBe("file:../x.tgz");
  });
});

describe("in a folder that is in use", () => {
  const own = { scripts: { test: "mine" }, devDependencies: { lxdcdk: "file:../x.tgz", typescript: "5" } };

  it("keeps its files, scripts and versions, and its package.json's layout", async () => {
    const text = `\ufeff${JSON.stringify(own, undefined, "\t").replaceAll("\n", "\r\n")}`;
    write("used", { "package.json": text, "main.ts": "mine", "old.js": "" });
    symlinkSync("nowhere", join(root, "used/tsconfig.json"));
    const { created, kept } = await initElsewhere("used");
    expect(created).toEqual(["main.test.ts", ".gitignore"]);
    expect(kept).toEqual(["main.ts", "tsconfig.json", expect.stringContaining('the script "test"')]);
    expect(read("used", "main.ts")).toBe("mine");
    expect(packageOf("used")).toMatchObject(own);
    expect(packageOf("used")).not.toHaveProperty("type");
    expect(packageOf("used")).not.toHaveProperty("dependencies.lxdcdk");
    expect(read("used", "package.json")).toMatch(/^\{\r\n\t"scripts"/);
  });

  it.each(["{", "[]", '{"scripts":1}'])("writes nothing if package.json is %s", async (text) => {
    write("broken", { "package.json": text });
    await expect(initElsewhere("broken")).rejects.toThrow("Cannot read package.json");
    expect(readdirSync(join(root, "broken"))).toEqual(["package.json"]);
  });
});

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import rootPackage from "../../package.json" with { type: "json" };
import { CONSUMERS, installConsumers } from "../support/consumers.js";
import { brokenLinks } from "../support/links.js";
import { usePackage } from "../support/package.js";
import { REPOSITORY } from "../support/repository.js";

const ENTRY_POINTS = Object.keys(rootPackage.exports)
  .filter((subpath) => !subpath.endsWith(".json"))
  .map((subpath) => `lxdcdk${subpath.slice(1)}`);

const packed = usePackage();
const { run, write } = packed;
beforeAll(() => installConsumers(packed));

it.each(CONSUMERS)("has types for every entry point when installed from a $from", async ({ from }) => {
  write(from, {
    "entries.ts": ENTRY_POINTS.map((name, index) => `export * as entry${index} from "${name}";`).join("\n"),
    "mistakes.ts": `import { Engine } from "lxdcdk/engine";
      import { App, Container, Stack } from "lxdcdk";
      // @ts-expect-error
      new Container(new Stack(new App(), "shop"), "db", { imag: "busybox" });
      // @ts-expect-error
      new Engine().plan({ version: 1 });`,
  });
  expect(await run(from, [join(REPOSITORY, "node_modules/.bin/tsc"), "--noEmit"])).toBe("");
});

it("lets a program import every entry point, and nothing else", async () => {
  const names = [...ENTRY_POINTS, "lxdcdk/dist/lxdcdk.cjs"];
  const script = `for (const name of ${JSON.stringify(names)}) {
    console.log(await import(name).then(() => "loaded", (error) => error.code));
  }`;
  const printed = await run("tarball", ["node", "--input-type=module", "--eval", script]);
  expect(printed.trim().split("\n")).toEqual([...ENTRY_POINTS.map(() => "loaded"), "ERR_PACKAGE_PATH_NOT_EXPORTED"]);
});

it("packs everything that the README and the manual link to", () => {
  const folder = join(packed.root, "tarball/node_modules/lxdcdk");
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const pages = files.filter((file) => file.endsWith(".md") && !file.includes("node_modules"));
  expect(pages).toContain("README.md");
  expect(brokenLinks(folder, pages)).toEqual([]);
});

import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, inject, it } from "vitest";
import * as lxdcdk from "../../packages/core/src/index.js";
import { usePackage } from "../support/package.js";
import { REPOSITORY, repositoryFiles } from "../support/repository.js";

const { root, run, write } = usePackage();
const API_PAGE = "docs/reference/api.md";
const read = (file: string) => readFileSync(join(REPOSITORY, file), "utf8");

/** Each ts block, behind as many blank lines as put it at its line in the page. */
function snippetsIn(page: string, text: string): [file: string, code: string][] {
  return [...text.matchAll(/^ *(`{3,})(?:ts|typescript)\b.*\r?\n([\s\S]*?)^ *\1/gm)].map(
    ({ 2: code, index }, number) => {
      const lineOfFence = text.slice(0, index).split("\n").length;
      return [`${page}.${number + 1}.ts`, "\n".repeat(lineOfFence) + code];
    },
  );
}

/** Checks files against the built declarations, as a user's compiler would. */
function typeCheck(folder: string, files: [file: string, code: string][]): Promise<string> {
  const compilerOptions = {
    target: "es2023",
    module: "nodenext",
    moduleDetection: "force",
    types: ["node"],
    strict: true,
    noEmit: true,
    paths: { "lxdcdk-example-library": ["../library/index.ts"] },
  };
  write(folder, {
    ...Object.fromEntries(files),
    "package.json": { type: "module" },
    "tsconfig.json": { compilerOptions },
  });
  return run(folder, [join(REPOSITORY, "node_modules/.bin/tsc")]);
}

beforeAll(() => {
  mkdirSync(join(root, "node_modules"));
  symlinkSync(inject("build").folder, join(root, "node_modules/lxdcdk"));
  cpSync(join(REPOSITORY, "examples/library/src"), join(root, "library"), { recursive: true });
  write("library", { "package.json": { type: "module" } });
  for (const name of ["constructs", "@types"]) {
    symlinkSync(join(REPOSITORY, "node_modules", name), join(root, "node_modules", name));
  }
});

it("type-checks every snippet in the documentation", async () => {
  const snippets = repositoryFiles("*.md", `:!${API_PAGE}`).flatMap((page) => snippetsIn(page, read(page)));
  expect(snippets).not.toEqual([]);
  expect(await typeCheck("snippets", snippets)).toBe("");
});

it("type-checks and synthesizes the example of every construct", async () => {
  const [[, preamble] = [], ...blocks] = snippetsIn("api", read(API_PAGE));
  const imports = `import { readFileSync } from "node:fs"; import { ${Object.keys(lxdcdk)} } from "lxdcdk";`;
  const start = `${imports} ${preamble?.trim().replaceAll("\n", " ")}`;
  const examples = blocks.map(([file, code]): [string, string] => [file, `${start}${code}app.synth();`]);
  expect(await typeCheck("api", examples)).toBe("");

  const certificate = "req -x509 -newkey ed25519 -nodes -subj /CN=ci -keyout ci.key -out ci.crt";
  await run("api", ["openssl", ...certificate.split(" ")]);
  write("api", { "all.ts": examples.map(([file]) => `await import("./${file}");`).join("\n") });
  await run("api", [join(REPOSITORY, "node_modules/.bin/tsx"), "all.ts"]);
  expect(readFileSync(join(root, "api/lxdcdk.out/manifest.json"), "utf8")).toContain('"shop/web"');
});

it("type-checks the examples", async () => {
  const examples = repositoryFiles("examples/*.ts").map((file): [string, string] => [file, read(file)]);
  expect(examples).not.toEqual([]);
  expect(await typeCheck("examples", examples)).toBe("");
});

it("names the page and the line of a mistake", async () => {
  const page = '# Title\n\n```ts\nimport { App } from "lxdcdk";\nnew App({ outDir: "x" });\n```\n';
  await expect(typeCheck("mistake", snippetsIn("page.md", page))).rejects.toThrow(/page\.md\.1\.ts\(5,.*outDir/);
});

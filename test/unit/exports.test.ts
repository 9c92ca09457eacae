import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import rootPackage from "../../package.json" with { type: "json" };
import { REPOSITORY } from "../support/repository.js";

const ENTRY_POINTS = Object.entries(rootPackage.exports).flatMap(([subpath, target]) => {
  if (typeof target === "string") return [];
  const source = target.types.replace("./dist/types", "packages").replace(/\.d\.ts$/, ".ts");
  return [{ name: `lxdcdk${subpath.slice(1)}`, file: join(REPOSITORY, source) }];
});

/** Read from the text, since types leave no trace at run time. */
function exportsOf(file: string): string[] {
  const statements = readFileSync(file, "utf8").match(/^export\s[^;]*/gm) ?? [];
  return statements.flatMap((statement) => {
    const [, list] = /^export (?:type )?\{([^}]*)\}/.exec(statement) ?? [];
    if (list !== undefined) return list.match(/\w+(?=\s*(,|$))/g) ?? [];
    const [, module] = /^export (?:type )?\* from "(\..*)\.js"/.exec(statement) ?? [];
    if (module) return exportsOf(join(dirname(file), `${module}.ts`));
    const [, name] = /^export (?:abstract |async )?(?:class|const|function|interface|type) (\w+)/.exec(statement) ?? [];
    if (!name) throw new Error(`${file} has an export that this test cannot read: ${statement}`);
    return name;
  });
}

// Every export is kept for good. After a change that you mean: npx vitest run test/unit/exports.test.ts --update
it("exports what the list says, and nothing else", async () => {
  const lists = ENTRY_POINTS.map(({ name, file }) => [name, ...new Set(exportsOf(file).sort())].join("\n  "));
  await expect(`${lists.join("\n\n")}\n`).toMatchFileSnapshot("../exports.txt");
});

it.each(ENTRY_POINTS)("lists every value that $name has at run time", async ({ file }) => {
  expect(exportsOf(file)).toEqual(expect.arrayContaining(Object.keys(await import(file))));
});

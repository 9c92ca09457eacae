import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { paint, renderJson, shellWords, table } from "../src/render/text.js";
import { renderYaml } from "../src/render/yaml.js";
import { awkwardText, CONTROL } from "./fixtures.js";

it("prints JSON and YAML that read back exactly and hold no control character", () => {
  fc.assert(
    fc.property(awkwardText, (text) => {
      const data = { [text]: [text, 1, true, null] };
      expect(JSON.parse(renderJson(data))).toEqual(data);
      expect(parse(renderYaml(data))).toEqual(data);
      expect((renderJson(data) + renderYaml(data)).replaceAll("\t", "")).not.toMatch(CONTROL);
    }),
    { seed: 3, numRuns: 500 },
  );
});

it("quotes what a YAML 1.1 parser would take for something else", () => {
  const texts = ["yes", "on", "22:22", "0644", "true", "0o17"];
  expect(parse(renderYaml(texts), { version: "1.1" })).toEqual(texts);
  expect(parse(renderYaml(texts))).toEqual(texts);
});

it("quotes words so that a shell hands them back unchanged", () => {
  const words = [...fc.sample(awkwardText, { seed: 4, numRuns: 200 }), "", "~", "shop/web*"];
  const printed = execFileSync("sh", ["-c", `printf '%s\\0' ${shellWords(words)}`], { encoding: "utf8" });
  expect(printed.split("\0").slice(0, -1)).toEqual(words);
  expect(shellWords(["--restart", "shop/db"])).toBe("--restart shop/db");
});

it("does not widen a column for one very long cell", () => {
  const long = "x".repeat(80);
  expect(
    paint(
      table([
        [[long], ["1"]],
        [["a"], ["2"]],
        [["bbb"], ["3"]],
      ]),
    ),
  ).toBe(`${long}  1\na    2\nbbb  3\n`);
});

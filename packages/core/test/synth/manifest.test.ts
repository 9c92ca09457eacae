import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { App, Container, GuestFile, Output, Stack } from "../../src/index.js";
import { captureSynthesis, MANIFEST_LIMITS, parseManifest, serializeManifest } from "../../src/manifest/index.js";
import { manifestOf, problemsIn, reportOf } from "./support.js";

const manifest = manifestOf((s) => {
  const db = new Container(s, "db", { description: "Données 日本語\r\nline" });
  new Output(s, "address", { value: db.ipv4Address });
});
const text = serializeManifest(manifest);
const nested = (depth: number): any => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);

describe("reading a manifest", () => {
  test.each([
    ["CRLF", text.replaceAll("\n", "\r\n")],
    ["a byte-order mark", `\ufeff${text}`],
    ["tabs and blank lines", `\n${text.replaceAll("  ", "\t").replaceAll("\n", " \n\n")}`],
    ["no white space", JSON.stringify(manifest)],
    ["escaped letters", text.replaceAll("é", "\\u00e9")],
  ])("gives the same with %s", (_, variant) => {
    expect(parseManifest(Buffer.from(variant))).toEqual(manifest);
  });

  test.each([
    ["UTF-16", Buffer.from(`\ufeff${text}`, "utf16le"), "not UTF-8 text"],
    ["Latin-1", Buffer.from(text.replace("日本語", ""), "latin1"), "not UTF-8 text"],
    ["an empty file", "", "not valid JSON"],
    ["half a file", text.slice(0, 100), "not valid JSON"],
    ["other JSON", "[]", "not an lxdcdk manifest"],
    ["a newer version", text.replace('"version": 1', '"version": 2'), "Upgrade lxdcdk"],
    ["a misspelt field", text.replace('"options"', '"option"'), "damaged"],
    ["a broken token", text.replace('"$token": "attribute"', '"$token": "x"'), "damaged"],
    ["a token of something that is missing", text.replace('"path": "s/db"', '"path": "s/gone"'), '"s/gone"'],
    ["a stack twice", JSON.stringify({ ...manifest, stacks: [...manifest.stacks, ...manifest.stacks] }), "twice"],
    ["deep nesting", `{"version":1,"stacks":${"[".repeat(100_000)}${"]".repeat(100_000)}}`, "100 levels"],
  ])("names the cause for %s", (_, variant, cause) => {
    expect(() => parseManifest(variant)).toThrow(cause);
  });

  test("refuses one past the limit on size", () => {
    expect(() => parseManifest(new Uint8Array(MANIFEST_LIMITS.bytes + 1))).toThrow("larger than 128 MiB");
  });
});

test("the deepest value that synthesis takes can be read again, and a deeper or endless one is refused", () => {
  const override = (value: any) => (s: Stack) =>
    new Container(s, "it").addOverride([..."abcdefgh"], value, { unchecked: true });
  const deepest = manifestOf(override(nested(84)));
  expect(parseManifest(serializeManifest(deepest))).toEqual(deepest);
  for (const depth of [85, 100_000]) {
    expect(reportOf(override(nested(depth)))).toEqual([expect.stringContaining("more than 84 levels")]);
  }
  const endless: any = {};
  endless.self = endless;
  expect(reportOf((s) => new Output(s, "it", { value: endless }))).toEqual(["s/it value: The value contains itself."]);
});

describe("an app", () => {
  const root = mkdtempSync(join(tmpdir(), "lxdcdk-app-"));
  afterAll(() => rmSync(root, { recursive: true }));

  test("writes its manifest and only the assets that it still uses", () => {
    const outdir = join(root, "out");
    const source = join(root, "asset");
    for (const content of ["old", "new"]) {
      writeFileSync(source, content);
      const app = new App({ outdir });
      new GuestFile(new Container(new Stack(app, "s"), "it", { image: "i" }), "file", { path: "/a", source });
      const written = serializeManifest(app.synth());
      expect(readFileSync(join(outdir, "manifest.json"), "utf8")).toBe(written);
      expect(written).not.toContain(root);
    }
    const assets = readdirSync(join(outdir, "assets"));
    expect(assets.map((name) => readFileSync(join(outdir, "assets", name), "utf8"))).toEqual(["new"]);
  });

  test("writes nothing when it has errors", () => {
    const app = new App({ outdir: join(root, "never") });
    new Container(new Stack(app, "s"), "a_b");
    expect(problemsIn(() => app.synth())).toHaveLength(1);
    expect(existsSync(join(root, "never"))).toBe(false);
  });

  test("says why it cannot write", () => {
    writeFileSync(join(root, "file"), "");
    expect(() => new App({ outdir: join(root, "file") }).synth()).toThrow(/^Cannot write to /);
  });

  test("takes context from the command line over its own", async () => {
    const { manifest } = await captureSynthesis({ context: { size: "large" }, inMemory: true }, async () => {
      const app = new App({ context: { size: "small", count: 2 } });
      const stack = new Stack(app, "s");
      new Output(stack, "it", { value: ["size", "count"].map((key) => stack.node.tryGetContext(key)) });
      app.synth();
    });
    expect(manifest.stacks[0]!.outputs.it!.value).toEqual(["large", 2]);
    expect(new App().node.tryGetContext("size")).toBeUndefined();
  });

  test.each([
    ["a construct", (db: Container) => new Container(db.stack, "web"), "s/web"],
    ["an override", (db: Container) => db.addOverride(["description"], "late"), "s/db"],
  ])("must not get %s after its last synthesis", async (_what, change, path) => {
    const capture = (again: boolean) =>
      captureSynthesis({ context: {}, inMemory: true }, async () => {
        const app = new App();
        const db = new Container(new Stack(app, "s"), "db");
        app.synth();
        change(db);
        if (again) app.synth();
      });
    const problem = { path, source: expect.stringContaining("manifest.test.ts"), mend: expect.stringContaining("end") };
    await expect(capture(false)).rejects.toMatchObject({ problems: [problem] });
    await expect(capture(true)).resolves.toBeDefined();
  });

  test("must be synthesized, and be the only one", async () => {
    const capture = (apps: number) =>
      captureSynthesis({ context: {}, inMemory: true }, async () =>
        Array.from({ length: apps }, () => new App().synth()),
      );
    await expect(capture(0)).rejects.toThrow("never called synth()");
    await expect(capture(2)).rejects.toThrow("synthesized 2 apps");
  });
});

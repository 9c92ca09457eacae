import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { App, Container, Output, Stack, Volume } from "../../src/index.js";
import { warningsOf } from "./support.js";

test("a size that lacks its unit gets a warning, unless it can be meant as bytes", () => {
  expect(
    warningsOf((s) => {
      new Container(s, "small", { limits: { memory: 512 } });
      new Container(s, "large", { limits: { memory: 2 ** 30 }, rootDisk: { pool: "default", size: 0 } });
      new Volume(s, "data", { pool: "default", size: "20" });
    }),
  ).toEqual([
    's/small limits.memory: With no unit, this is 512 bytes. Add one, as in "512MiB".',
    's/data size: With no unit, this is 20 bytes. Add one, as in "20MiB".',
  ]);
});

test("a manifest of more than 128 MiB is not written", () => {
  const outdir = mkdtempSync(join(tmpdir(), "lxdcdk-"));
  onTestFinished(() => rmSync(outdir, { recursive: true }));
  const app = new App({ outdir });
  new Output(new Stack(app, "s"), "large", { value: "x".repeat(128 * 2 ** 20) });
  expect(() => app.synth()).toThrow("larger than 128 MiB");
  expect(readdirSync(outdir)).toEqual([]);
});

import { expect, test } from "vitest";
import { Container, Volume } from "../../src/index.js";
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

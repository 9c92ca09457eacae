import { expect, test } from "vitest";
import { App, Secret, Stack } from "../../src/index.js";
import { parseManifest, serializeManifest } from "../../src/manifest/index.js";
import { synthesize } from "../../src/synth/index.js";
import { problemsIn } from "./support.js";

function textOf(app: App): string {
  new Stack(app, "s");
  return serializeManifest(synthesize(app).manifest);
}

test("the name of an app is in its manifest, and is read back", () => {
  expect(parseManifest(textOf(new App({ name: "shop-3fa9" })))).toMatchObject({ name: "shop-3fa9", version: 1 });
});

test("an app without a name has none in its manifest, even if a subclass has such a property", () => {
  class Shop extends App {
    readonly name = "shop";
  }
  for (const app of [new App(), new Shop()]) {
    expect(Object.keys(JSON.parse(textOf(app)))).toEqual(["stacks", "version"]);
  }
});

test.each(["", "two words", "a/b", "-a", "a".repeat(129), 5, `${Secret.fromEnv("NAME")}`])(
  "the name %j is refused",
  (name) => {
    expect(problemsIn(() => new App({ name: name as string }))).toMatchObject([
      { field: "name", message: expect.stringContaining("1 to 128 letters, digits") },
    ]);
  },
);

import { expect, it } from "vitest";
import { CATALOG } from "../src/catalog/index.js";
import * as lxdcdk from "../src/index.js";
import { reportOf } from "./synth/support.js";

const KINDS = Object.values(CATALOG);

it("names a class that lxdcdk exports for every kind", () => {
  const classes: Record<string, unknown> = lxdcdk;
  const isResource = (name: string) => Object.prototype.isPrototypeOf.call(lxdcdk.Resource, classes[name] as object);
  expect(KINDS.map(({ construct }) => construct).filter((name) => !isResource(name))).toEqual([]);
});

it("maps typed properties only to the top-level fields that the engine reads", () => {
  const unread = KINDS.flatMap(({ name, fields = [], properties = {} }) =>
    Object.values(properties).flatMap((property) =>
      "field" in property && !fields.some((field) => field === property.field) ? `${name} ${property.field}` : [],
    ),
  );
  expect(unread).toEqual([]);
});

it("finds two buckets of one name in projects that share the default project's buckets", () => {
  const report = (storageBuckets: boolean) =>
    reportOf((stack) => {
      const project = new lxdcdk.Project(stack, "shop", { features: { storageBuckets } });
      new lxdcdk.StorageBucket(stack, "one", { name: "media", pool: "tank" });
      new lxdcdk.StorageBucket(stack, "two", { name: "media", pool: "tank", project });
    });
  expect(report(true)).toEqual([]);
  expect(report(false)).toEqual([expect.stringContaining('The storage-bucket "media" is also declared by s/one')]);
});

import { Container, GuestFile, Volume, VolumeSnapshot } from "@lxdcdk/core";
import { planBetween } from "@lxdcdk/lxd";
import { describe, expect, it } from "vitest";
import { manifestOf } from "./planning.js";

describe("a protected resource inside one that is not", () => {
  const data = (protect: boolean) =>
    manifestOf((stack) => {
      new VolumeSnapshot(stack, "golden", { volume: new Volume(stack, "data", { pool: "default" }), protect });
    });
  const web = (protect: boolean) =>
    manifestOf((stack) => {
      const instance = new Container(stack, "web", { image: "busybox" });
      new GuestFile(instance, "key", { path: "/key", content: "text", protect });
    });
  const empty = manifestOf(() => {});

  it("keeps that from being made again", () => {
    const options = { replace: ["s/data"] };
    expect(planBetween(data(false), data(false), options).changes).toHaveLength(2);
    expect(() => planBetween(data(true), data(true), options)).toThrow(/^s\/golden protect: .* would rebuild it/);
  });

  it("keeps that from being deleted", () => {
    expect(planBetween(web(false), empty).changes).toHaveLength(1);
    expect(() => planBetween(web(true), empty)).toThrow(/^s\/web\/key protect: .* would delete it/);
  });
});

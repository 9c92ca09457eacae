import { grammarOf } from "@lxdcdk/core/catalog";
import { expect, it } from "vitest";

it.each([
  ["instance", "cluster.evacuate", "refresh-migrate"],
  ["instance", "raw.lxc", "# note\r\nlxc.cap.drop = sys_time\r\n\r\n"],
  ["instance", "raw.idmap", "uid 1000 1000\ngid 50-60 500-510\n"],
  ["instance", "snapshots.schedule", "@every 6h"],
  ["volume", "snapshots.schedule", "0 0 3 * * 6#1"],
  ["pool", "size", "max"],
  ["network", "bridge.mtu", "1200"],
  ["proxy", "listen", "tcp::80"],
])("a %s takes a %s that some server does: %j", (family, key, value) => {
  expect(grammarOf(family, key)?.test(value)).toBe(true);
});

it("finds one wrong line after many right ones", () => {
  expect(grammarOf("instance", "raw.lxc")?.test(`${"lxc.a = b\n\n".repeat(5000)}oops`)).toBe(false);
});

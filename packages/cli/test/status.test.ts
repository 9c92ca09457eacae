import type { InstanceHealth, StackHealth } from "@lxdcdk/lxd";
import { expect, it } from "vitest";
import { renderStatus } from "../src/render/status.js";
import { paint } from "../src/render/text.js";

const NOW = Date.parse("2030-01-10T00:00:00Z");
const FINE: InstanceHealth = {
  ...{ path: "shop/db", project: "default", name: "db", ok: true, state: "Running", declared: "running" },
  ...{ isAsDeclared: true, checks: [], pendingRestart: [], unfinished: [], lastSnapshot: null },
};
const shown = (...instances: InstanceHealth[]) => {
  const stack: StackHealth = { name: "shop", remote: "local", project: "default", ok: true, instances, unfinished: [] };
  return paint(renderStatus([stack], NOW));
};

it("gives each instance a line, and each problem one", () => {
  const checks = [{ path: "shop/web/up", ok: false, reason: "The check exits with 1.\nconnecting\nrefused" }];
  expect(
    shown(
      {
        ...FINE,
        checks: [{ path: "shop/db/up", ok: true }],
        pendingRestart: ["a"],
        lastSnapshot: "2030-01-09T21:00:00Z",
      },
      {
        ...FINE,
        path: "shop/web",
        ok: false,
        checks,
        unfinished: [{ path: "shop/web", what: "out of service for a change" }],
      },
      { ...FINE, path: "shop/cache", ok: false, state: "Stopped", isAsDeclared: false },
    ),
  ).toBe(`INSTANCE    STATE    CHECKS       RESTART  WORK        SNAPSHOT
shop/db     running  pass         pending  -           3 h ago
shop/web    running  1 of 1 fail  -        unfinished  -
shop/cache  stopped  -            -        -           -

Problems
  shop/web/up: The check exits with 1. refused
  shop/cache: It is stopped, but declared running.
  shop/web: Unfinished: out of service for a change.
`);
});

it("fits 100 columns, whatever a guest prints", () => {
  const checks = Array.from({ length: 100 }, () => ({
    path: "p".repeat(200),
    ok: false,
    reason: "\u001b[2J".repeat(90),
  }));
  const worst = { path: "x".repeat(200), checks, pendingRestart: ["a"], unfinished: [{ path: "x", what: "y" }] };
  const text = shown({ ...FINE, ...worst, state: "Restarting", lastSnapshot: "2030-01-09T22:01:00Z" });
  expect(Math.max(...text.split("\n").map(({ length }) => length))).toBeLessThanOrEqual(100);
  expect(text).not.toContain("\u001b");
});

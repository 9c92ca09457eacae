import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { OutputValue, StackStatus } from "@lxdcdk/lxd";
import { describe, expect, it } from "vitest";
import { renderRefusal } from "../src/render/consent.js";
import { renderError } from "../src/render/error.js";
import { renderExplanation } from "../src/render/explanation.js";
import { ansibleInventory } from "../src/render/inventory.js";
import { outputsByStack, renderOutputs } from "../src/render/outputs.js";
import { renderEvent, renderFrame } from "../src/render/progress.js";
import { renderResult } from "../src/render/result.js";
import { renderStackList } from "../src/render/stacks.js";
import { paint } from "../src/render/text.js";
import { change } from "./fixtures.js";

const outputs: OutputValue[] = [
  { stack: "shop", name: "address", value: "10.0.0.2", sensitive: false, description: "The database" },
  { stack: "shop", name: "password", value: "hunter2", sensitive: true },
  { stack: "shop", name: "web", value: null, sensitive: false, unavailable: "web is stopped" },
];

function stack(name: string, project: string, ...resources: Partial<StackStatus["resources"][number]>[]): StackStatus {
  const usual = { kind: "instance", noun: "container", project, pool: null, status: "Running", addresses: [] };
  const calm = { name: "db", path: `${name}/db`, pendingRestart: [], retained: false, unfinished: null };
  return { name, remote: "local", project, resources: resources.map((rest) => ({ ...usual, ...calm, ...rest })) };
}

describe("a deploy", () => {
  it("ends by saying what was done, failed and skipped, and how to go back", () => {
    const result = {
      ok: false,
      outcomes: [
        { change: change("cache"), status: "done" },
        { change: change("db"), status: "failed", reason: "It exited with 1:\nno such table" },
        { change: change("web"), status: "skipped", reason: "It needs shop/db." },
      ] as const,
      pendingRestarts: [],
      outputs,
      snapshots: [{ path: "shop/db", name: "before", restore: ["lxc", "restore", "db", "before it"] }],
    };
    expect(paint(renderResult(result, { milliseconds: 1234, sourceOf: () => "main.ts:7" }))).toMatchInlineSnapshot(`
      "Failed
        update container db (shop/db) at main.ts:7
          It exited with 1:
          no such table

      Skipped
        update container web (shop/web)
          It needs shop/db.

      To go back to the snapshots taken before this deploy
        lxc restore db 'before it'  # shop/db

      Outputs
        shop/address   10.0.0.2                       # The database
        shop/password  (sensitive)
        shop/web       (unavailable: web is stopped)

      Not finished: 1 done, 1 failed, 1 skipped, in 1.2s.
      "
    `);
  });

  it("reports a failure at once in one line that ends", () => {
    const reason = "It exited with 1. The end of its output:\nno such table";
    const line = renderEvent({ type: "finished", change: change("db"), status: "failed", reason }, 0);
    expect(paint([line])).toBe("✗ failed to update container db (shop/db): It exited with 1.\n");
  });

  it("draws a download's bar, and no more lines than fit", () => {
    const running = ["db", "web", "cache"].map((name) => ({
      change: change(name, { action: "create" }),
      startedAt: 0,
      message: "downloading",
      percent: 50,
    }));
    expect(paint(renderFrame({ running, finished: 1, total: 4, now: 2000, height: 3 }))).toMatchInlineSnapshot(`
      "⠋ creating shop/db   2.0s  ██████████░░░░░░░░░░ 50% downloading
      ⠋ creating shop/web  2.0s  ██████████░░░░░░░░░░ 50% downloading
      █████░░░░░░░░░░░░░░░ 1 of 4 finished, 3 running
      "
    `);
  });

  it("gives the flags that it lacks as a shell needs them", () => {
    const missing = [
      { kind: "restart", change: change("db"), glob: "shop/db" },
      { kind: "allowDataLoss", change: change("it's*"), glob: "shop/it's\\*" },
    ] as const;
    expect(paint(renderRefusal(missing, false))).toContain(
      "  --yes --restart shop/db --allow-data-loss 'shop/it'\\''s\\*'\n",
    );
    expect(paint(renderRefusal(missing, true))).not.toContain("--yes");
  });
});

describe("outputs", () => {
  it("hide sensitive values unless asked", () => {
    expect(paint(renderOutputs(outputs))).not.toContain("hunter2");
    expect(paint(renderOutputs(outputs, true))).toContain("hunter2");
    expect(outputsByStack(outputs)).toEqual({ shop: { address: "10.0.0.2", password: null, web: null } });
    expect(outputsByStack(outputs, true)).toMatchObject({ shop: { password: "hunter2" } });
  });

  it("may have any name", () => {
    const odd = [{ stack: "constructor", name: "__proto__", value: 1, sensitive: false }];
    expect(JSON.stringify(outputsByStack(odd))).toBe('{"constructor":{"__proto__":1}}');
  });
});

it("makes an inventory in which instances of one name stay apart", () => {
  const inventory: any = ansibleInventory([
    stack("shop-eu", "eu", {}, { name: "web", addresses: ["10.0.0.3"] }, { kind: "volume", name: "data" }),
    stack("2nd", "us", {}),
  ]);
  expect(Object.keys(inventory.shop_eu.hosts)).toEqual(["db.eu.local", "web"]);
  expect(inventory.shop_eu.hosts.web).toMatchObject({ ansible_host: "10.0.0.3", ansible_lxd_project: "eu" });
  expect(inventory._2nd.hosts["db.us.local"]).toMatchObject({ ansible_incus_host: "db" });
});

it("lists a stack with what needs attention", () => {
  const shop = stack(
    "shop",
    "default",
    { addresses: ["10.0.0.2"], pendingRestart: ["raw.lxc"] },
    { name: "web", path: "shop/web", status: "Stopped", unfinished: "a restart" },
    { noun: "volume", name: "data", path: "shop/data", pool: "fast", status: null, retained: true },
  );
  expect(paint(renderStackList([shop]))).toMatchInlineSnapshot(`
    "Stack shop on local, in project default
      container  db         shop/db    running  10.0.0.2  restart pending for raw.lxc
      container  web        shop/web   stopped            unfinished: a restart
      volume     fast/data  shop/data                     retained
    "
  `);
});

it("explains values with what they override, but not secrets", () => {
  const entries = [
    {
      field: ["config", "limits.cpu"],
      value: "4",
      source: "the instance",
      overrides: [{ source: "base", value: "2" }],
    },
    {
      field: ["config", "user.key"],
      value: "new",
      secret: true as const,
      source: "base",
      overrides: [{ source: "default", value: "old" }],
    },
  ];
  expect(
    paint(renderExplanation({ kind: "instance", name: "db", project: "default", pool: null, entries })),
  ).toMatchInlineSnapshot(`
    "instance db in project default
      limits.cpu   4         the instance
        overrides  2         base
      user.key     (secret)  base
        overrides  (secret)  default
    "
  `);
});

it("shows an error's place and mend, and its trace only on request", () => {
  const error = new LxdcdkError({
    path: "shop/db",
    field: "image",
    source: "main.ts:3",
    message: "Bad.",
    mend: "Fix.",
  });
  expect(paint(renderError(error, false))).toBe("error: shop/db image (main.ts:3)\n  Bad.\n  Fix.\n");
  expect(paint(renderError(error, true))).toContain("reports.test.ts");
  expect(paint(renderError(new TypeError("odd"), false))).not.toContain("reports.test.ts");
});

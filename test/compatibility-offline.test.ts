import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as lxdcdk from "@lxdcdk/core";
import { parseManifest, parseSavedPlan } from "@lxdcdk/lxd";
import { afterAll, describe, expect, it } from "vitest";
import { publishedKeys } from "../packages/lxd/src/model/keys.js";
import type { RunQuery } from "../packages/lxd/src/model/live.js";
import { defineApp } from "./compatibility/2eaf669/app.js";
import { type DefineApp, listWith, planOver, type Recording, synthesizeIn } from "./compatibility/support.js";

const folder = mkdtempSync(join(tmpdir(), "lxdcdk-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

describe.each(["lxd", "incus"] as const)("what 2eaf669 stored on %s", (flavor) => {
  const stored = (name: string) =>
    readFileSync(join(import.meta.dirname, `compatibility/2eaf669/${flavor}-${name}.json`), "utf8");

  async function planOverRecording(define: DefineApp) {
    const { server: info, replies, queries }: Recording = JSON.parse(stored("listing"));
    const recorded = <T>(values: Record<string, T>, key: string): T => {
      if (key in values) return values[key]!;
      throw new Error(`Nothing is recorded for ${key}. Record the release again: see docs/reference/formats.md.`);
    };
    const server = { ...info, extensions: new Set(info.extensions) };
    const resources = await listWith(server, (path) => recorded(replies, path));
    const query = (({ id }) =>
      id === publishedKeys.id ? undefined : (recorded(queries, id) ?? undefined)) as RunQuery;
    const { manifest, assets } = synthesizeIn(folder, lxdcdk, define, { flavor });
    return planOver({ remote: "local", server, resources, query, asset: assets }, manifest);
  }

  it("is the manifest that the same app gives today, byte for byte", () => {
    const { text, manifest } = synthesizeIn(folder, lxdcdk, defineApp, { flavor });
    expect(text).toBe(stored("manifest"));
    expect(parseManifest(stored("manifest"))).toEqual(manifest);
    expect(parseSavedPlan(stored("creates")).manifest).toEqual(manifest);
  });

  it("needs no change, no restart and no new marker", async () => {
    const { plan, tasks } = await planOverRecording(defineApp);
    expect(plan).toMatchObject({ changes: [], notices: [], pendingRestarts: [] });
    expect(tasks).toEqual([]);
  });

  it("tells an edit of the app from drift", async () => {
    const { plan } = await planOverRecording((library, app, variant) => {
      defineApp(library, app, variant);
      const web = app.node.findChild("shop").node.findChild("web") as lxdcdk.Container;
      web.addOverride(["config", "limits.memory"], "128MiB");
    });
    const fields = [{ before: "64MiB", after: "128MiB", cause: "code" }];
    expect(plan.changes).toMatchObject([{ path: "shop/web", action: "update", impact: "live", fields }]);
  });
});

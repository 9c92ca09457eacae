import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as lxdcdk from "@lxdcdk/core";
import { Engine, parseSavedPlan } from "@lxdcdk/lxd";
import { afterAll, beforeAll, expect, it } from "vitest";
import { defineApp } from "./compatibility/2eaf669/app.js";
import { editInGuest, prepare, SECRETS, synthesizeIn } from "./compatibility/support.js";
import { expectSuccess, summaryOf } from "./support/deployer.js";
import { sideBySide } from "./support/servers.js";

sideBySide.describeServers("the plans that 2eaf669 saved", (server) => {
  const { flavor } = server;
  let engine: Engine;
  const synthesize = (withoutFile = false) =>
    synthesizeIn(server.sandbox.dir, lxdcdk, defineApp, { flavor, withoutFile });

  /** Opens a saved plan, and puts in this server's fingerprint. */
  async function open(name: string) {
    const saved = parseSavedPlan(
      readFileSync(join(import.meta.dirname, `compatibility/2eaf669/${flavor}-${name}.json`)),
    );
    const { environment } = await server.api("GET", "/1.0");
    return { ...saved, sites: saved.sites.map((site) => ({ ...site, server: environment.certificate_fingerprint })) };
  }

  beforeAll(async () => {
    engine = new Engine({ env: { ...server.sandbox.env, ...SECRETS } });
    await prepare(server);
  });
  afterAll(() => engine.close());

  it("still create every kind", async () => {
    const { manifest, assets } = synthesize();
    const saved = await open("creates");
    const deployment = await engine.planSaved(saved, { assets });
    expect(summaryOf(deployment.plan)).toEqual(summaryOf(saved.plan));
    expectSuccess(await deployment.apply());
    expect((await engine.plan(manifest, { assets })).plan.changes).toEqual([]);
  });

  // 2eaf669 deleted a file on a volume even if the guest had edited it. Today the file is released, and stays.
  it("are refused as outdated if their rating has been corrected", async () => {
    const { manifest, assets } = synthesize(true);
    const saved = await open("removal");
    expect(summaryOf(saved.plan)).toEqual(["delete shop/web/notes live"]);
    // Until the guest edits the file, today's rating is the saved one, so nothing else can cause the refusal below.
    expect(summaryOf((await engine.planSaved(saved, { assets })).plan)).toEqual(summaryOf(saved.plan));

    await editInGuest(server);
    await expect(engine.planSaved(saved, { assets })).rejects.toThrow(
      "shop/web/notes: It has changed since the plan was saved",
    );
    const deployment = await engine.plan(manifest, { assets });
    expect(summaryOf(deployment.plan)).toEqual(["release shop/web/notes none"]);
    expectSuccess(await deployment.apply());
    expect(await server.sh("web", "cat /data/notes")).toBe("from the app\nfrom the guest");
    expect((await engine.plan(manifest, { assets })).plan.changes).toEqual([]);
  });
});

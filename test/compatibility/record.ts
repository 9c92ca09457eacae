// Records what a release stores for the app in test/compatibility/RELEASE/. It needs what a sandbox needs.
// Usage: npx tsx test/compatibility/record.ts RELEASE BUILT_CHECKOUT

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { Remotes, ServerError } from "@lxdcdk/lxd/client";
import type { RunQuery } from "../../packages/lxd/src/model/live.js";
import { Observation, withQueries } from "../../packages/lxd/src/observe/observe.js";
import { startServer, type TestServer } from "../support/servers.js";
import { editInGuest, listWith, planOver, prepare, type Recording, SECRETS, synthesizeIn } from "./support.js";

const [release, checkout] = process.argv.slice(2);
assert(release && checkout, "Give the release's folder name, and the path of its built checkout.");
const entryPoint = (name: string) => import(createRequire(resolve(checkout, "package.json")).resolve(name));
const library = await entryPoint("lxdcdk");
const { Engine }: typeof import("@lxdcdk/lxd") = await entryPoint("lxdcdk/engine");
const { defineApp } = await import(`./${release}/app.ts`);

for (const flavor of ["lxd", "incus"] as const) {
  const server = await startServer({ server: flavor });
  const engine = new Engine({ env: { ...server.sandbox.env, ...SECRETS } });
  const save = (name: string, text: string): void => {
    const portable = text.replaceAll(server.sandbox.dir, "/sandbox").replaceAll(`"${hostname()}"`, '"host"');
    writeFileSync(join(import.meta.dirname, release, `${flavor}-${name}.json`), portable);
  };
  try {
    await prepare(server);
    const app = synthesizeIn(server.sandbox.dir, library, defineApp, { flavor });
    save("manifest", app.text);

    const creates = await engine.plan(app.manifest, { assets: app.assets });
    save("creates", `${JSON.stringify(creates.save())}\n`);
    const { ok, outcomes } = await creates.apply();
    assert(ok, outcomes.flatMap(({ reason }) => reason ?? []).join("\n"));
    assert.deepEqual((await engine.plan(app.manifest, { assets: app.assets })).plan.changes, []);
    save("listing", `${JSON.stringify(await read(server, app))}\n`);

    await editInGuest(server);
    const next = synthesizeIn(server.sandbox.dir, library, defineApp, { flavor, withoutFile: true });
    save("removal", `${JSON.stringify((await engine.plan(next.manifest, { assets: next.assets })).save())}\n`);
  } finally {
    await engine.close();
    await server.sandbox.stop();
  }
}

/** Reads all that today's planner asks of the server. It writes nothing, so the markers are the release's own. */
async function read(server: TestServer, { manifest, assets }: ReturnType<typeof synthesizeIn>): Promise<Recording> {
  const remotes = new Remotes({ env: server.sandbox.env });
  const client = await remotes.connect();
  const [replies, queries]: [Recording["replies"], Recording["queries"]] = [{}, {}];
  const resources = await listWith(client.server, async (path) => {
    try {
      replies[path] = { metadata: await client.get(path) };
    } catch (error) {
      if (!(error instanceof ServerError)) throw error;
      replies[path] = { status: error.status, reason: error.reason };
    }
    return structuredClone(replies[path]);
  });
  const observation = new Observation(client, remotes, resources, assets);
  const query: RunQuery = (each) => {
    const result = observation.query(each);
    queries[each.id] = result ?? null;
    return result;
  };
  await withQueries([observation], () => planOver({ ...observation, query }, manifest));
  await remotes.close();
  return { server: { ...client.server, extensions: [...client.server.extensions] }, replies, queries };
}

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import * as constructs from "@lxdcdk/core";
import type { Manifest } from "@lxdcdk/core/manifest";
import { synthesize } from "@lxdcdk/core/synth";
import { Engine, type EngineOptions, type ImportedApp, type ImportOptions, type Plan } from "@lxdcdk/lxd";
import { expect } from "vitest";
import { expectSuccess } from "./deployer.js";
import { REPOSITORY } from "./repository.js";
import type { TestServer } from "./servers.js";
import { folderWith } from "./sources.js";

/** Runs an imported app, which is also plain JavaScript, with just the names that it imports. */
export function manifestOf(source: string): Manifest {
  const body = source
    .replace(/^import (\{[^}]*\}) from "lxdcdk";/, "const $1 = lxdcdk;")
    .replace(/app\.synth\(\);\n$/, "");
  return synthesize(new Function("lxdcdk", `"use strict";${body}return app;`)(constructs)).manifest;
}

export async function expectToTypeCheck(...sources: string[]): Promise<void> {
  const compilerOptions = {
    ...{ target: "es2023", module: "nodenext", strict: true, noEmit: true, skipLibCheck: true },
    ...{ types: ["node"], typeRoots: [join(REPOSITORY, "node_modules/@types")] },
    paths: { lxdcdk: [join(REPOSITORY, "packages/core/src/index.ts")] },
  };
  const folder = folderWith({
    ...Object.fromEntries(sources.map((source, index) => [`main${index}.mts`, source])),
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  const { stdout } = await promisify(execFile)(join(REPOSITORY, "node_modules/.bin/tsc"), { cwd: folder }).catch(
    (error) => ({ stdout: error.stdout || error.message }),
  );
  expect(stdout, sources.join("\n")).toBe("");
}

/** What the server puts on a resource by itself. */
const FILLED_IN =
  /^(type|content_type|target_project|description|config (volatile\.|image\.|features\.|zfs\.pool_name|source(@|$)).*)$/;

/** An adoption leaves alone whatever is not declared, so an empty plan alone would not show that nothing was missed. */
export function undeclaredIn({ masked = [] }: Plan): string[] {
  return masked
    .filter(
      ({ kind, source }) => kind !== "server-config" && !/^(inherited from pool|came with the image)/.test(source),
    )
    .filter(
      ({ field, value }) =>
        !FILLED_IN.test(field.join(" ")) || (field[0] === "description" && !/^Default /.test(`${value}`)),
    )
    .map(({ path, field }) => `${path} ${field.join(" ")}`);
}

export interface AdoptOptions extends ImportOptions {
  /** The value of every secret. */
  readonly secret?: string;
  readonly connection?: EngineOptions;
}

/** Imports and adopts. The plan must be of markers alone, the deploy must keep to that, and the next plan must be empty. */
export async function importAndAdopt(server: TestServer, options: AdoptOptions = {}): Promise<ImportedApp> {
  const { secret, connection = { env: server.sandbox.env }, ...selection } = options;
  const env = { ...connection.env };
  const engine = new Engine({ ...connection, env });
  try {
    const before = await stateOf(server);
    const app = await engine.importApp(selection);
    for (const { variable } of app.secrets) env[variable] = secret;
    const manifest = manifestOf(app.source);

    const deployment = await engine.plan(manifest, { showMasked: true });
    const { changes } = deployment.plan;
    expect(
      changes.filter(({ markerOnly }) => !markerOnly),
      app.source,
    ).toEqual([]);
    expect(changes.map(({ path }) => path).sort()).toEqual(app.resources.map(({ path }) => path).sort());
    expect(undeclaredIn(deployment.plan), app.source).toEqual([]);
    expectSuccess(await deployment.apply({ consent: { adopt: ["**"] } }));

    expect((await engine.plan(manifest)).plan).toMatchObject({ changes: [], pendingRestarts: [] });
    expect(await stateOf(server)).toEqual(before);
    return app;
  } finally {
    await engine.close();
  }
}

/** All that is on a server but for markers, with the process id of each instance. */
export async function stateOf(server: TestServer): Promise<Record<string, unknown>> {
  const state: Record<string, unknown> = { settings: (await server.api("GET", "/1.0")).config };
  const list = async (path: string, project = "default"): Promise<any[]> => {
    const query = `recursion=${path === "instances" ? 2 : 1}&project=${encodeURIComponent(project)}`;
    const items: any[] = (await server.api("GET", `/1.0/${path}?${query}`)) ?? [];
    const kept = items.filter(({ name, managed }) => !/^lxdcdk-(ledger|history-)/.test(name) && managed !== false);
    for (const { used_by, locations, state: running, ...item } of kept) {
      const name = item.fingerprint ?? item.listen_address ?? item.name;
      const text = JSON.stringify(item, (key, value) => (key.startsWith("user.lxdcdk") ? undefined : value));
      state[[project, path, item.type, name, item.location].join(" ")] = { ...JSON.parse(text), pid: running?.pid };
    }
    return kept;
  };
  const below = (parent: string, { name }: any, rest: string) => `${parent}/${encodeURIComponent(name)}/${rest}`;

  await list("certificates");
  const pools = await list("storage-pools");
  for (const { name: project } of await list("projects")) {
    for (const path of ["instances", "profiles", "images", "network-acls"]) await list(path, project);
    for (const pool of pools) await list(below("storage-pools", pool, "volumes/custom"), project);
    for (const zone of await list("network-zones", project))
      await list(below("network-zones", zone, "records"), project);
    for (const network of await list("networks", project)) {
      const lists = { bridge: ["forwards"], ovn: ["forwards", "peers"] }[network.type as string] ?? [];
      for (const path of lists) await list(below("networks", network, path), project);
    }
  }
  return state;
}

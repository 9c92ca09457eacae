import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type * as Library from "@lxdcdk/core";
import type { Manifest } from "@lxdcdk/core/manifest";
import { type Client, Locks, ServerError, type ServerInfo, unlessMissing } from "@lxdcdk/lxd/client";
import { KINDS } from "../../packages/lxd/src/kinds/index.js";
import type { ServerState } from "../../packages/lxd/src/model/live.js";
import { observe } from "../../packages/lxd/src/observe/observe.js";
import { conclude, draftAll, type Program } from "../../packages/lxd/src/plan/planner.js";
import { enableOvn } from "../rigs/ovn.js";
import type { TestServer } from "../support/servers.js";

// What the recorder and the tests must do alike.

export interface Variant {
  readonly flavor: ServerInfo["flavor"];
  /** Leaves out the file that `editInGuest` changes. */
  readonly withoutFile?: boolean;
}

/** An app is handed the library, so that it runs with any release. */
export type DefineApp = (lxdcdk: typeof Library, app: Library.App, variant: Variant) => void;

/** A server after a release has deployed the app. */
export interface Recording {
  readonly server: Omit<ServerInfo, "extensions"> & { readonly extensions: readonly string[] };
  /** The replies of the listing, by path. */
  readonly replies: Record<string, Reply>;
  /** The results of the planner's queries, by id. */
  readonly queries: Record<string, unknown>;
}

export type Reply = { readonly metadata: unknown } | { readonly status: number; readonly reason: string };

export const SECRETS = { TOKEN: "made-up-token" };

/** Writes an app's manifest and assets into a new folder below `parent`. */
export function synthesizeIn(parent: string, lxdcdk: typeof Library, define: DefineApp, variant: Variant) {
  const outdir = mkdtempSync(join(parent, "out-"));
  const app = new lxdcdk.App({ outdir });
  define(lxdcdk, app, variant);
  const manifest = app.synth();
  const text = readFileSync(join(outdir, "manifest.json"), "utf8");
  return { manifest, text, assets: (sha256: string) => join(outdir, "assets", sha256) };
}

/** Gives a sandbox OVN, and makes Incus a cluster of one. */
export async function prepare(server: TestServer): Promise<void> {
  await enableOvn(server);
  if (server.flavor !== "incus") return;
  await server.api("PATCH", "/1.0", { config: { "core.https_address": "127.0.0.1:8443" } });
  await server.api("PUT", "/1.0/cluster", { server_name: "m1", enabled: true });
}

export function editInGuest(server: TestServer): Promise<string> {
  return server.sh("web", "echo from the guest >>/data/notes");
}

/** Lists resources as the engine does, but takes each reply from `replyTo`. */
export function listWith(server: ServerInfo, replyTo: (path: string) => Reply | Promise<Reply>) {
  const get = async (path: string): Promise<unknown> => {
    const reply = await replyTo(path);
    if ("metadata" in reply) return reply.metadata;
    throw new ServerError(reply.status, reply.reason);
  };
  const find = (path: string) => unlessMissing(get(path));
  const read = (path: string) => unlessMissing(get(path).then((value) => ({ value })));
  return observe({ server, defaultProject: "default", locks: new Locks(), get, find, read } as Client, KINDS);
}

/** Calls the pure planner. */
export function planOver(state: ServerState, manifest: Manifest): Program {
  const stacks = manifest.stacks.map((stack) => ({ manifest: stack, state, home: "default", selected: true }));
  const secrets = { secrets: () => SECRETS.TOKEN, secretValues: [SECRETS.TOKEN] };
  return conclude(draftAll({ kinds: KINDS, stacks, options: {}, ...secrets }));
}

import type { Json } from "@lxdcdk/core/manifest";
import type { Client } from "../client/index.js";
import { unflatten } from "../model/fields.js";
import type { ServerState } from "../model/live.js";
import type { Kind } from "../provider/kind.js";

export interface LookUpOptions {
  /** @default the default remote */
  readonly remote?: string;
  /** The project that it really lives in. @default any */
  readonly project?: string;
  /** @default any */
  readonly name?: string;
}

/** A resource as it is on the server, whoever owns it. */
export interface LiveResource {
  readonly kind: string;
  readonly project: string | null;
  readonly pool: string | null;
  readonly parent: string | null;
  readonly name: string;
  /** `description`, `config`, `devices` and the kind's other fields, as the server spells them. Secrets are not hidden. */
  readonly spec: { readonly [field: string]: Json };
  /** `null`: no stack owns it. */
  readonly owner: { readonly stack: string; readonly path: string } | null;
}

export function lookUp({ resources }: ServerState, { name: kind }: Kind, wanted: LookUpOptions): LiveResource[] {
  return resources.flatMap(({ address, fields, marker, gone }) => {
    const { project = null, pool = null, parent = null, name } = address;
    if (gone || address.kind !== kind || name !== (wanted.name ?? name) || project !== (wanted.project ?? project))
      return [];
    const owner = marker ? { stack: marker.stack, path: marker.path } : null;
    return {
      kind,
      project,
      pool,
      parent,
      name,
      spec: structuredClone(unflatten(fields)) as LiveResource["spec"],
      owner,
    };
  });
}

/** What `lookUp` gives besides the kinds of resource. */
export const FACT_KINDS = ["server", "cluster-member"];

/** The server's own description of itself, or of each member of its cluster. */
export async function lookUpFacts(client: Client, kind: string, wanted: LookUpOptions): Promise<LiveResource[]> {
  type Facts = LiveResource["spec"] & { readonly server_name: string };
  const readServer = async (): Promise<Facts[]> => {
    const { environment, api_extensions } = await client.get<{ environment: Facts; api_extensions: string[] }>("/1.0");
    return [{ ...environment, api_extensions }];
  };
  const readMembers = async (): Promise<Facts[]> =>
    client.server.clustered ? client.get("/1.0/cluster/members?recursion=1") : [];
  return (await (kind === "server" ? readServer() : readMembers()))
    .map((spec) => ({ kind, project: null, pool: null, parent: null, name: spec.server_name, spec, owner: null }))
    .filter(({ name }) => name === (wanted.name ?? name));
}

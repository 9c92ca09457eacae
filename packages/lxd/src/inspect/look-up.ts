import type { Json } from "@lxdcdk/core/manifest";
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

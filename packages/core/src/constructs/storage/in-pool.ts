import type * as z from "zod/mini";
import { satisfying } from "../../validation/props.js";
import type { Draft } from "../draft.js";
import type { Named } from "../reference.js";

/** A construct, or what its `fromName` gave. A bare name would not say which pool is meant. */
export function pooled(kind: string, fromName: string): z.ZodMiniType {
  return satisfying(`a construct of kind "${kind}", or what ${fromName} returns`, (value) => {
    const given = value as { kind?: unknown; name?: unknown; pool?: unknown } | null | undefined;
    return given?.kind === kind && typeof given.name === "string" && typeof given.pool === "string";
  });
}

/** Puts a resource into a volume or a bucket. */
export function placeIn(draft: Draft, parent: Named<string> & { readonly pool: string }, field: string): void {
  draft.pool = parent.pool;
  draft.parent = draft.refer(parent.kind, parent, field, { pool: parent.pool });
}

import type * as z from "zod/mini";
import type { ResourceBuilder } from "../builder.js";
import { satisfying } from "../props.js";
import type { Named } from "../reference.js";

/** A construct, or what its `fromName` gave. A bare name would not say which pool is meant. */
export function pooled(kind: string, fromName: string): z.ZodMiniType {
  return satisfying(`a construct of kind "${kind}", or what ${fromName} returns`, (value) => {
    const given = value as { kind?: unknown; name?: unknown; pool?: unknown } | null | undefined;
    return given?.kind === kind && typeof given.name === "string" && typeof given.pool === "string";
  });
}

/** Puts a resource into a volume or a bucket. */
export function placeIn(
  builder: ResourceBuilder,
  parent: Named<string> & { readonly pool: string },
  field: string,
): void {
  builder.pool = parent.pool;
  builder.parent = builder.refer(parent.kind, parent, field, { pool: parent.pool });
}

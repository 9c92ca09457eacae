import { labelOf } from "../model/fields.js";
import type { Drafted } from "../plan/planner.js";
import { constructPathOf, isRealChange } from "../provider/resource.js";

/** A resource that is no longer as the last deploy left it. */
export interface Drift {
  /** The construct path. */
  readonly path: string;
  readonly kind: string;
  readonly isDeleted: boolean;
  /** The keys and devices that were changed by hand. */
  readonly fields: readonly string[];
}

/** What a plan from the last deploy's manifest would put back. */
export function driftIn({ context }: Drafted): Drift[] {
  return context.resources.flatMap((draft) => {
    const { kind, action, edits, graph, desired } = draft;
    // What was in a deleted instance is gone with it.
    if (!desired || !isRealChange(draft) || graph.parentOf(draft)?.action === "create") return [];
    const isDeleted = action === "create" && kind.api !== undefined;
    const fields = edits.flatMap(({ id, cause }) => (cause === "drift" ? labelOf(id) : []));
    return isDeleted || fields.length > 0
      ? { path: constructPathOf(draft) ?? "", kind: kind.name, isDeleted, fields }
      : [];
  });
}

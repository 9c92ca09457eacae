import { inputsOf, type Json } from "@lxdcdk/core/manifest";
import { type FieldId, labelOf, pathOf, sameValue } from "../model/fields.js";
import { checksum, SECRET } from "../model/marker.js";
import type { Edit, Resource } from "../provider/resource.js";
import type { PlanContext } from "./context.js";

/** Refuses each change that would overwrite or delete an edit that was made by hand. */
export function refuseDrift({ resources }: PlanContext): void {
  for (const draft of resources.filter(({ action, live, desired }) => action && live?.marker && !desired?.adopts)) {
    const fields = draft.edits
      .filter((edit) => edit.cause === "drift" || wasAlsoEdited(draft, edit))
      .map(({ id }) => id);
    for (const id of new Set<FieldId>(draft.showsOverwrite === undefined ? fields : [...fields, "content"])) {
      draft.graph.refuse(draft, {
        field: labelOf(id),
        message: "It was changed by hand, and this plan would undo that.",
        mend: "Bring the edit into the code, or deploy without --on-drift fail.",
      });
    }
  }
}

/** Whether a key that the code changes no longer has the value that the last deploy gave it, as far as a marker shows. */
function wasAlsoEdited({ kind, live, desired, action }: Resource, { id, virtual }: Edit): boolean {
  if (!kind.api || !live?.marker || action === "create" || virtual || live.marker.unfinished) return false;
  if (pathOf(id).length === 1 && id !== "description") return false;
  const [actual, declared] = [live.fields.get(id), live.marker.declared[id]];
  // A checksum is of the declared value, which says nothing of a token's result or of what the server makes of a value.
  const isOpaque =
    declared === SECRET ||
    declared === "" ||
    inputsOf(desired?.fields.get(id)).length > 0 ||
    kind.schema.serverChooses(id, live.fields) ||
    (actual !== undefined && kind.schema.storedAs?.(id, actual as Json, actual, false, live.fields));
  if (isOpaque) return false;
  if (declared !== undefined) return checksum(actual ?? "") !== declared;
  const original = live.marker.baseline?.[id];
  return (
    actual !== undefined &&
    original !== null &&
    !sameValue(actual, original) &&
    !kind.serverMade?.isBuiltIn?.(live.address)
  );
}

// A root disk's `initial.*` keys shape its volume at creation. No server lets them be added or changed later,
// and LXD 6.8 does not even store them on an instance.
import { deviceOf, type Fields, labelOf, pathOf, withChanges } from "../../model/fields.js";
import type { Draft, Edit } from "../draft.js";
import { devicesOf, expandOver, isRootDisk, rootDiskOf } from "./expanded.js";

const isInitialKey = (key: string): boolean => key.startsWith("initial.");

export function isInitialField(id: string, fields: Fields = new Map()): boolean {
  const [section, name = "", key = ""] = pathOf(id);
  return section === "devices" && isInitialKey(key) && isRootDisk(devicesOf(fields).get(name) ?? new Map());
}

export function initialEditsOf({ edits, after }: Draft): Edit[] {
  return edits.filter((edit) => edit.after !== undefined && isInitialField(edit.id, after));
}

/** Keeps those edits out of sight of `review`, and out of the plan unless that makes the instance anew. */
export function withholdingInitialEdits(draft: Draft, review: () => void): void {
  const held = initialEditsOf(draft);
  const { after } = draft;
  const undone = held.map(({ id, before }) => ({ id, after: before }));
  draft.edits = draft.edits.filter((edit) => !held.includes(edit));
  if (after && undone.length > 0) draft.after = withChanges(after, undone);
  review();
  if (draft.action === "replace") {
    draft.edits.push(...held);
    draft.after = after;
    return;
  }
  for (const { id, before, cause } of held) {
    if (before === undefined && (cause === "drift" || draft.declared?.adopts)) continue;
    draft.scene.refuse(draft, {
      field: labelOf(id),
      message: "This can be set only when the root disk is made, and a new one would be empty.",
      mend: "Keep the value that it has, or make it again with --replace.",
    });
  }
}

/** The server gives a new instance its own copy of a profile's root disk that has such keys. */
export function getsOwnRootDisk(draft: Draft): boolean {
  const root = rootDiskOf(expandOver(draft, draft.after, "after"));
  if (!root || ![...root.device.keys()].some(isInitialKey)) return false;
  return ![...(draft.after?.keys() ?? [])].some((id) => deviceOf(id) === root.name);
}

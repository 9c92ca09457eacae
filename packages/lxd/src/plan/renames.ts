import type { Value } from "@lxdcdk/core/manifest";
import type { Draft } from "../kinds/draft.js";
import { idOf, withChanges } from "../model/fields.js";

/** Which part of its own address a resource changes, if any. Following a parent does not count. */
export function relocationOf({ live, address }: Draft): "rename" | "move" | undefined {
  if (!live) return undefined;
  if (address.parent === undefined && live.address.pool !== address.pool) return "move";
  return live.address.name === address.name ? undefined : "rename";
}

/** The server rewrites the references to what it renames, so those are no changes to their users. */
export function carryRenameToUsers(draft: Draft): void {
  if (!draft.live || draft.live.gone || !relocationOf(draft)) return;
  const { name, pool } = draft.address;
  for (const user of draft.scene.users(draft)) {
    const fields = user.before;
    if (!fields) continue;
    const changes = draft.scene.links(user, "before").flatMap(({ target, reference }) => {
      const value = fields.get(idOf(reference.field));
      if (target !== draft || value === undefined) return [];
      const poolField = idOf([...reference.field.slice(0, -1), "pool"]);
      return [
        { id: idOf(reference.field), after: renamed(value, reference.name, name) },
        ...(pool !== undefined && fields.has(poolField) ? [{ id: poolField, after: pool }] : []),
      ];
    });
    user.before = withChanges(fields, changes);
    if (user.after) user.after = user.before;
  }
}

function renamed(value: Value, from: string, to: string): Value {
  if (Array.isArray(value)) return value.map((item) => renamed(item, from, to));
  if (typeof value !== "string") return value;
  // A name stands alone, in a list, or before a path.
  return value.replace(/(^|,\s*)([^,/]+)/g, (item, lead: string, name: string) => (name === from ? lead + to : item));
}

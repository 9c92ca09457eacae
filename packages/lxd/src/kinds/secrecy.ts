import { holdsSecret } from "@lxdcdk/core/manifest";
import { SECRET } from "../model/marker.js";
import type { Draft } from "./draft.js";

/** Whether a resource, or one that it takes values from, has a secret in this field. Without a field: in any. */
export function keepsSecretAt(draft: Draft, id?: string): boolean {
  const sources = (["before", "after"] as const).flatMap((when) => draft.scene.links(draft, when));
  return [draft, ...sources.flatMap(({ target }) => target ?? [])].some(({ live, declared }) => {
    const stamps = live?.marker?.declared ?? {};
    if (id !== undefined) return stamps[id] === SECRET || holdsSecret(declared?.wanted.get(id));
    return Object.values(stamps).includes(SECRET) || holdsSecret(declared?.resource.spec);
  });
}

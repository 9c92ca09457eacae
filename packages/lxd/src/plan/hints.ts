import { constructPathOf, type Draft, titleOf } from "../kinds/draft.js";
import { groupBy } from "../model/collections.js";
import type { Marker } from "../model/marker.js";
import type { ServerScene } from "./scene.js";

/** A resource that leaves beside a new one much like it is usually a construct that was moved in the code. */
export function hintAtMoves(scene: ServerScene): void {
  const movable = scene.drafts.filter(({ action, kind }) => action && kind.movable.includes("name"));
  for (const drafts of groupBy(movable, ({ kind }) => kind).values()) {
    const leaving = drafts.filter(({ action, live }) => (action === "delete" || action === "retain") && !live?.gone);
    const coming = drafts.filter(({ action }) => action === "create");
    if (leaving.length === 0) continue;
    const alike = groupBy(leaving, ({ live }) => looksOf(live?.marker));
    const isOnlyPair = leaving.length === 1 && coming.length === 1;
    for (const draft of coming) hint(draft, isOnlyPair ? leaving[0] : alike.get(looksOf(draft.marker))?.shift());
  }
}

function looksOf(marker: Marker | undefined): string {
  return JSON.stringify([marker?.image, Object.entries(marker?.declared ?? {}).sort()]);
}

function hint(created: Draft, left: Draft | undefined): void {
  if (!left || constructPathOf(left) === constructPathOf(created)) return;
  created.scene.notice(created, {
    message: `It is new, while the ${titleOf(left)} leaves the code.`,
    mend: `If they are one and the same, add movedFrom: ${JSON.stringify(constructPathOf(left))}.`,
  });
}

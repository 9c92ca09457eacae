import { constructPathOf, type Draft, titleOf } from "../kinds/draft.js";
import { groupBy } from "../model/collections.js";
import { MARKER_KEY, type Marker, parseMarker, sameOwner } from "../model/marker.js";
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

/** A marker holds its resource's address, so one that is renamed by hand becomes foreign, and is made anew. */
export function hintAtStrays(scene: ServerScene): void {
  const coming = scene.drafts.filter(({ action, live }) => action === "create" && !live);
  if (coming.length === 0) return;
  const byPath = groupBy(coming, constructPathOf);
  for (const stray of scene.drafts.filter(({ live, declared }) => live && !live.marker && !declared)) {
    const marker = parseMarker(stray.live?.body.config?.[MARKER_KEY]);
    const created = marker && byPath.get(marker.path)?.find(({ kind }) => kind === stray.kind);
    if (!created || !sameOwner(marker, created.marker)) continue;
    scene.notice(created, {
      message: `It is made anew, while the ${titleOf(stray)} was renamed or copied from it by hand.`,
      mend: "To keep that one, rename it back, or declare its name and use --adopt.",
    });
  }
}

/** A stack with another project, or a retained volume with another pool, starts empty while the old one stays. */
export function hintAtPredecessors(scene: ServerScene): void {
  const coming = scene.drafts.filter(({ action, live, kind }) => action === "create" && !live && kind.list);
  if (coming.length === 0) return;
  const staying = scene.drafts.filter(({ declared, after, live }) => !declared && after && live?.marker);
  const byPath = groupBy(staying, constructPathOf);
  for (const created of coming) {
    const former = byPath.get(constructPathOf(created))?.find(({ kind }) => kind === created.kind);
    const { home } = former?.live?.marker ?? {};
    if (!former || !created.declared) continue;
    const { stack, home: newHome } = created.declared;
    const { project, pool } = former.address;
    const place = [pool && `pool "${pool}"`, project && `project "${project}"`].filter(Boolean).join(" of ");
    const old = `the ${titleOf(former)}${place && ` in ${place}`}`;
    scene.notice(
      created,
      home === newHome
        ? { message: `It is new, and gets nothing from ${old}, which is retained.` }
        : {
            message: `It is new, and gets nothing from ${old}: that belongs to the stack "${stack}" of project "${home}", which stays as it is.`,
            mend: `If this is meant to be the same stack, give it the project "${home}" again.`,
          },
    );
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

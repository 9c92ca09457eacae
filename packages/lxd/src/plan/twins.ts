import { groupBy } from "../model/collections.js";
import { MARKER_KEY, parseMarker, sameOwner } from "../model/marker.js";
import { constructPathOf, type Resource, startsEmpty, titleOf } from "../provider/resource.js";
import type { Draft } from "./draft.js";
import type { ResourceGraph } from "./graph.js";
import { keptFor } from "./restoration.js";

// Refuses to go on where a resource's data may be in another one that carries its marker.

function placeOf(resource: Resource): string {
  const { pool, project } = (resource.live ?? resource).address;
  return `${titleOf(resource)} in ${pool === undefined ? "" : `pool "${pool}" of `}project "${project}"`;
}

/** A service would start on an empty volume or root disk, while its data is somewhere else. */
export function refuseEmptyBesideTwin(graph: ResourceGraph): void {
  const coming = graph.resources.filter(
    (draft) => draft.kind.snapshots && !draft.before && startsEmpty(draft) && !draft.desired?.mustReplace,
  );
  if (coming.length === 0) return;
  coming.forEach(refuseAmidReturn);
  const byPath = groupBy(coming, constructPathOf);
  for (const twin of graph.resources.filter(({ live, desired, kind }) => live && !desired && kind.snapshots)) {
    const stored = parseMarker(twin.live?.body.config?.[MARKER_KEY]);
    const marker = twin.live?.marker ?? stored;
    const created = marker && byPath.get(marker.path)?.find(({ kind }) => kind === twin.kind);
    if (!created || !sameOwner(marker, created.marker)) continue;
    const anew = `To start empty, add --replace ${marker.path}.`;
    if (twin.live?.marker?.unfinished?.trial && !stored?.unfinished?.trial) {
      graph.refuse(created, {
        message: "An earlier run began to restore it, and did not finish.",
        mend: `Run that again with --restore-from. ${anew}`,
      });
    } else if (!twin.live?.marker && (!twin.kind.power || marker.unfinished?.movingTo)) {
      graph.refuse(created, {
        message: `It would be created again, empty, while the ${placeOf(twin)} has its marker: that was restored, copied or moved from it.`,
        mend: `To keep that one, declare its name, pool and project, and deploy with --adopt ${marker.path}. ${anew}`,
      });
    }
  }
}

/** A rollback sets the present instance aside before it renames the kept one, and may be killed in between. */
function refuseAmidReturn(draft: Draft): void {
  const { desired, graph } = draft;
  const [newest] = desired && desired.rollback === undefined ? keptFor(draft, desired) : [];
  if (!newest?.live?.marker?.kept?.inRollback) return;
  graph.refuse(draft, {
    message: `It would be created again, empty, while a rollback has kept the ${titleOf(newest)} and put none in its place.`,
    mend: `Run \`lxdcdk rollback ${desired?.stack}\` again. To start empty, add --replace ${constructPathOf(draft)}.`,
  });
}

/** The server moves by a copy and a delete. If it is stopped in between, only a person can tell which one is whole. */
export function refuseHalfMoved(graph: ResourceGraph): void {
  const moving = graph.resources.filter(({ live, selected }) => selected && live?.marker?.unfinished?.movingTo);
  for (const [one, other] of groupBy(moving, ({ live }) => live?.body.config?.[MARKER_KEY]).values()) {
    if (!one || !other || !one.kind.snapshots) continue;
    graph.refuse(one, {
      message: `The server did not finish a move: both the ${placeOf(one)} and the ${placeOf(other)} exist.`,
      mend: "Delete the one that is incomplete, which is usually the copy, and run this again.",
    });
  }
}

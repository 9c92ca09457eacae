import { type Draft, titleOf } from "../kinds/draft.js";
import { newerMarkersIn } from "../model/marker.js";
import type { Cast } from "./cast.js";

/**
 * A newer marker may protect its resource, or record a command that has run, in ways unknown here.
 * So nothing is done to what carries one, nor to the rest of its stack, whatever the consent.
 */
export function refuseNewerMarkers(cast: Cast): void {
  for (const draft of cast.drafts) {
    for (const { v, stack, home } of draft.live ? newerMarkersIn(draft.live) : []) {
      const isOfThisPlan = cast.request.stacks.some(
        (it) =>
          it.selected && it.world === draft.scene.world && it.manifest.name === stack && (home ?? it.home) === it.home,
      );
      if (isOfThisPlan) refuse(cast, `Stack "${stack}" was deployed`, v);
      else if (draft.selected) refuse(cast, `The ${titleOf(draft)} was marked`, v, draft);
    }
  }
}

function refuse(cast: Cast, subject: string, version: number, draft?: Draft): void {
  const message = `${subject} by a newer lxdcdk, whose markers have version ${version}.`;
  cast.problems.push({ path: draft?.declared?.resource.path, message, mend: "Upgrade lxdcdk." });
}

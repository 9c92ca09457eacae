import { type Draft, titleOf } from "../kinds/draft.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { damagedMarkersIn, MARKER_KEY, newerMarkersIn } from "../model/marker.js";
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

/** A damaged marker makes its resource foreign. It may no longer name its stack, so each stack nearby is told. */
export function noticeDamagedMarkers(cast: Cast): void {
  const selected = cast.drafts.filter((draft) => draft.selected);
  const stacks = cast.request.stacks.filter((stack) => stack.selected);
  const projects = new Set([
    undefined,
    DEFAULT_PROJECT,
    ...stacks.map(({ home }) => home),
    ...selected.map(({ address }) => address.project),
  ]);
  for (const draft of cast.drafts) {
    const { live, scene } = draft;
    if (!live || !projects.has(live.address.project) || (live.marker && !draft.selected)) continue;
    for (const key of damagedMarkersIn(live)) {
      const stack = /"stack":"([^"]+)"/.exec(live.body.config?.[key] ?? "")?.[1];
      if (!draft.selected && stack !== undefined && !stacks.some(({ manifest }) => manifest.name === stack)) continue;
      const isOwn = key === MARKER_KEY;
      scene.notice(draft, {
        field: key,
        message: `The ${titleOf(draft)} has a damaged ownership marker, so ${isOwn ? "it" : "the resource that the marker was for"} counts as foreign.`,
        mend: isOwn
          ? "Declare it and deploy with --adopt, or unset the key."
          : "Unset the key, and declare that resource if it is to stay.",
      });
    }
  }
}

import { type Draft, isMarkerOnly, isWiped, titleOf, titlesOf } from "../kinds/draft.js";
import { isEnclosure, isOutOfSight } from "../kinds/enclosure.js";
import { KINDS } from "../kinds/index.js";
import { idOf, labelOf } from "../model/fields.js";
import { formatMarker, MARKER_LIMIT } from "../model/marker.js";
import type { Cast } from "./cast.js";
import type { Needs } from "./needs.js";

/** Refuses in the plan what would fail, or do harm, halfway through the deploy. */
export function checkChanges(cast: Cast, needs: Needs): void {
  for (const draft of cast.drafts) if (draft.live?.unreadable) reportUnreadable(cast, draft, draft.live.unreadable);
  const changed = cast.drafts.filter(({ action }) => action);
  for (const draft of changed) {
    const goesWithParent = draft.action === "create" && draft.live !== undefined && !draft.live.gone;
    if (isWiped(draft) || goesWithParent) refuseIfProtected(draft);
    if (isWiped(draft)) refuseIfInUse(draft);
    if (draft.declared && !isMarkerOnly(draft) && !cast.request.offline) refuseMissing(draft, needs);
    refuseLargeMarker(draft);
  }
  for (const draft of changed) draft.kind.verify?.(draft);
}

/** A deploy can leave its pruning to the next one, but a removal must not claim to be complete. */
function reportUnreadable(cast: Cast, draft: Draft, reason: string): void {
  const message = `The ${titleOf(draft)} cannot be read, because ${reason}.`;
  if (cast.request.removal) draft.scene.refuse(draft, { message, mend: "Until it can, its owner is not known." });
  else if (draft.selected) draft.scene.refuse(draft, { message, mend: "Until it can, --only deploys the rest." });
  else draft.scene.notice(draft, { message, mend: "This plan leaves it out." });
}

function refuseIfProtected(draft: Draft): void {
  const { live, declared, scene, action } = draft;
  if (declared?.adopts) {
    scene.refuse(draft, {
      message: `The ${titleOf(draft)} would have to be made again, and adoption never does that.`,
      mend: "Adopt it as it is first.",
    });
  } else if (!live?.gone && (live?.marker?.lifecycle?.protect || declared?.resource.lifecycle?.protect)) {
    scene.refuse(draft, {
      field: "protect",
      message: `The ${titleOf(draft)} is protected, and this plan would ${action === "delete" ? action : "rebuild"} it.`,
      mend: "Declare it without protect, and deploy that first.",
    });
  }
}

function refuseIfInUse(draft: Draft): void {
  const { scene, action } = draft;
  const users = scene.users(draft).filter((user) => {
    const links = scene.links(user, "after").filter(({ target }) => target === draft);
    const goesAlong = (user.live && user.kind.isIncidental(user.live)) || user.action === "create";
    return links.some(({ reference }) => !(goesAlong && isEnclosure(reference)));
  });
  if (users.length === 0) return;
  const foreign = users.filter((user) => !user.declared && !user.selected);
  const verb = action === "delete" ? "deleted" : "made again";
  scene.refuse(draft, {
    message:
      foreign.length > 0
        ? `The ${titleOf(draft)} cannot be ${verb}: that would take or break ${titlesOf(foreign)}, which this plan does not own.`
        : `The ${titleOf(draft)} cannot be ${verb} while it is used by ${titlesOf(users)}.`,
    mend:
      action === "delete"
        ? 'Detach or remove those first, or keep it with removalPolicy: "retain".'
        : "Detach it first.",
  });
}

function refuseMissing(draft: Draft, needs: Needs): void {
  const { scene } = draft;
  for (const { reference, target } of scene.links(draft, "after")) {
    // What is about to be deleted says so itself, and what another stack declares is reported below.
    if (reference.optional || target?.after || target?.declared || (target?.action && isUser(draft, target))) continue;
    const kind = KINDS.get(reference.kind);
    // What cannot be created comes with the project that holds it.
    if (kind?.isShared(reference)) continue;
    if (isOutOfSight(reference, scene)) continue;
    const noun = kind?.noun() ?? reference.kind;
    const where = reference.pool === undefined ? "" : ` in pool "${reference.pool}"`;
    const fate = target?.action ? "is deleted by this plan" : "is neither declared nor on the server";
    scene.refuse(draft, {
      field: labelOf(idOf(reference.field)),
      message: `The ${noun} "${reference.name}"${where} ${fate}.`,
      mend: "Declare it, or correct the name.",
    });
  }
  for (const { declared, selected, after, live, address } of needs.get(draft) ?? []) {
    if (!declared || selected || (after && live?.address.name === address.name)) continue;
    scene.refuse(draft, {
      message: `It needs ${declared.resource.path}, which is not deployed as it is declared.`,
      mend: `Deploy stack "${declared.stack}" too.`,
    });
  }
}

function isUser(user: Draft, target: Draft): boolean {
  return user.scene.links(user, "before").some((link) => link.target === target);
}

function refuseLargeMarker(draft: Draft): void {
  if (!draft.marker || formatMarker(draft.marker).length <= MARKER_LIMIT * 0.9) return;
  draft.scene.refuse(draft, {
    message: `Its ownership marker would not fit in ${MARKER_LIMIT / 1024} KiB.`,
    mend: "Give it fewer keys, devices or dependencies.",
  });
}

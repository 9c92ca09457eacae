import { type Declared, type Draft, isNew, isRealChange, titleOf } from "../kinds/draft.js";
import { featureOf } from "../kinds/feature.js";
import { isSupported } from "../kinds/index.js";
import { labelOf, withChanges } from "../model/fields.js";
import { MARKER_VERSION, type Marker, SECRET, saysTheSame } from "../model/marker.js";
import type { Cast } from "./cast.js";
import { compareDeclared, initialEdits, stampOf } from "./declared-fields.js";
import { compare } from "./masking.js";
import { rateEdits } from "./rating.js";
import { relocationOf } from "./renames.js";

/** Works out what it takes to make one resource as it is declared. All that it depends on has been drafted. */
export function draftDeclared(cast: Cast, draft: Draft, declared: Declared): void {
  const { kind, scene, live } = draft;
  if (!isSupported(kind, scene.world.server)) {
    const message = `This server has no ${kind.noun()}s: it lacks the API extension ${kind.extensions?.join(" or ")}.`;
    scene.refuse(draft, { message });
    draft.after = declared.wanted;
    return;
  }
  // The plan's checks say so, and there is nothing to compare.
  if (live?.unreadable) return;
  if (kind.complete) declared.wanted = kind.complete(draft, declared);
  // For now, so that what it will refer to can be asked while it is compared.
  draft.after = declared.wanted;

  const parent = scene.parentOf(draft);
  const losesParent = parent !== undefined && isNew(parent) && !declared.adopts;
  if (!live || live.gone || losesParent) draftNew(draft, declared);
  else draftExisting(cast, draft, declared);
  explainPlace(draft, declared);

  kind.review?.(draft);
  if (draft.action === "replace") completeReplacement(draft, declared);
  draft.marker &&= scene.secrets.hideInMarker(draft.marker);
  if (draft.edits.length > 0 || draft.hasWork || !saysTheSame(live?.marker, draft.marker)) draft.action ??= "update";
}

function draftNew(draft: Draft, declared: Declared): void {
  draft.action = "create";
  draft.before = undefined;
  draft.edits = initialEdits(draft, declared);
  draft.after = withChanges(new Map(), draft.edits);
  draft.marker = markerOf(draft, declared, undefined);
}

function draftExisting(cast: Cast, draft: Draft, declared: Declared): void {
  const { kind, live } = draft;
  draft.marker = markerOf(draft, declared, compare(draft));
  rateEdits(draft);

  const fixed = draft.edits.find(({ id }) => kind.isFixed(id));
  if ((declared.mustReplace || fixed) && !kind.isShared(draft.address)) draft.action = "replace";
  else draft.action = relocationOf(draft) ?? (declared.adopts ? "adopt" : undefined);
  if (fixed) fixed.note = "can be set only at creation";
  if (fixed && kind.holdsData && !declared.mustReplace) {
    draft.scene.refuse(draft, {
      field: labelOf(fixed.id),
      message: `This can be set only when the ${titleOf(draft)} is made, and a new one would be empty.`,
      mend: "Keep the value that it has, or make it again with --replace.",
    });
  }

  const triggers = (declared.resource.triggers ?? []).filter((path) => isRealChange(cast.declared.get(path)));
  if (triggers.length > 0) draft.notes.push(`Triggered by ${triggers.join(", ")}.`);
  const isUnfinished = !declared.adopts && live?.marker?.unfinished !== undefined;
  if (isUnfinished) draft.notes.push("An earlier deploy left work on it unfinished.");
  draft.hasWork = triggers.length > 0 || isUnfinished;
}

/** Says whose it is and where it lands, where that is not what the code suggests. */
function explainPlace(draft: Draft, { resource, project, adopts, stack, home }: Declared): void {
  const { kind, address, live, action, notes } = draft;
  const former = live?.marker;
  if (action && address.project !== undefined && address.project !== project) {
    const feature = featureOf(kind, draft.scene.world.server);
    notes.push(`Project "${project}" has ${feature} off, so it lands in project "${address.project}".`);
  }
  if (action === "create") return;
  if (former && adopts && former.stack === stack && former.home === home)
    notes.push(`It belongs to the app "${former.app}".`);
  else if (former && adopts)
    notes.push(`It belongs to ${former.path}, in project "${former.home}", and the two collide.`);
  else if (former?.retained) notes.push("It was retained, and is picked up again.");
  else if (former && former.path !== resource.path) notes.push(`Moved from ${former.path}.`);
}

/** What is made anew starts from all that is declared, also from the fields that are otherwise left alone. */
function completeReplacement(draft: Draft, declared: Declared): void {
  const ignored = [...declared.wanted].filter(([id]) => declared.ignores(id));
  const edits = ignored.flatMap(([id, value]) => compareDeclared(draft, id, value, {}) ?? []);
  draft.edits.push(...edits);
  draft.after = withChanges(draft.after ?? new Map(), edits);
  if (draft.kind.holdsData) draft.impact = "data-loss";
}

function markerOf(draft: Draft, declared: Declared, baseline: Marker["baseline"]): Marker {
  const { resource, app, stack, home, wanted, ignores } = declared;
  const { movedFrom: _, ...lifecycle } = resource.lifecycle ?? {};
  const former = Object.entries(draft.live?.marker?.declared ?? {}).filter(([id]) => ignores(id));
  const stamps = [...wanted].map(([id, value]) => [id, stampOf(draft, id, value)] as const);
  return {
    v: MARKER_VERSION,
    app,
    stack,
    home,
    path: resource.path,
    at: draft.address,
    baseline,
    // An ignored field is not the stack's, but a secret in it must still be hidden.
    declared: Object.fromEntries([...former, ...stamps].filter(([id, stamp]) => !ignores(id) || stamp === SECRET)),
    lifecycle: Object.keys(lifecycle).length > 0 ? lifecycle : undefined,
    dependsOn: resource.dependsOn,
  };
}

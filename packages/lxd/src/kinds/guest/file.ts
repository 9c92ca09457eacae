import { asText, inputsOf, type Value } from "@lxdcdk/core/manifest";
import { SECRET } from "../../model/marker.js";
import { type Declared, type Draft, type Edit, isNew } from "../draft.js";
import { type Content, contentOf, MOST_BYTES_SHOWN, summaryOf } from "./content.js";
import { defineGuestKind } from "./define.js";
import { placeFile, removeFile } from "./file-apply.js";
import { holdsOthersContent, isKept, lookForContent, replacesContent } from "./file-content.js";
import { isAsWritten, recordOf, remountsOf, titleOfMount } from "./ownership.js";
import { type Comparison, type Place, placeInPlan, reviewPlace, reviewRemoval } from "./place.js";
import { localContent } from "./questions.js";

const CONTENT_FIELDS = ["content", "asset", "size"];

export const guestFile = defineGuestKind({
  name: "guest-file",
  noun: "file",
  fields: [...CONTENT_FIELDS, "mode", "uid", "gid"],
  review(draft) {
    const instance = reviewRemoval(draft);
    if (instance) reviewLostContent(draft, instance);
    reviewPlace(draft, (declared) => compareFile(draft, declared));
  },
  displacedBy: remountsOf,
  create: placeFile,
  replace: placeFile,
  update: placeFile,
  remove: removeFile,
});

/** A file that has left the code may hold the guest's data. On a mounted disk it then stays. */
function reviewLostContent(draft: Draft, instance: Draft): void {
  const { live, scene } = draft;
  const path = draft.address.name;
  const { sighting, mount, obstacle } = placeInPlan(draft, instance, lookForContent(draft));
  const isDeleted = sighting?.entry?.type === "file";
  if (!obstacle && (!isDeleted || isAsWritten(live?.marker, sighting))) return;
  if (!mount) {
    draft.showsOverwrite = true;
    draft.notes.push(`${path} may hold changes that were made in the guest, which are deleted with it.`);
  } else if (!live?.marker?.lifecycle?.protect) {
    Object.assign(draft, { action: "release", after: draft.before, impact: "none" });
    const reason = obstacle ? `it cannot be compared: ${obstacle}` : "its content may not be what lxdcdk wrote";
    scene.notice(draft, {
      message: `${path} stays on ${titleOfMount(mount)}, because ${reason}.`,
      mend: "Delete it in the guest if it is no longer needed.",
    });
  }
}

/** The content that a file is to have, as far as a plan can know it. */
type Wanted = Content | "later" | "unknown";

function compareFile(draft: Draft, declared: Declared): Comparison {
  const wanted = wantedContent(draft, declared);
  const known = typeof wanted === "string" ? undefined : wanted;
  return {
    type: "file",
    look: declared.ignores("content") ? {} : lookForContent(draft, known),
    replacesContent: (place) => replacesContent(draft, declared, place, known),
    contentEdits(place) {
      if (!mustWrite(draft, declared, wanted, place)) return [];
      draft.showsOverwrite = replacesContent(draft, declared, place, known) && holdsOthersContent(draft, place);
      return [contentEdit(draft, declared, wanted, place)];
    },
  };
}

function wantedContent(draft: Draft, { resource: { spec } }: Declared): Wanted {
  const { scene } = draft;
  if (typeof spec.asset === "string") return { size: Number(spec.size), sha256: spec.asset };
  const resolution = scene.resolve(spec.content ?? "");
  if ("value" in resolution) return contentOf(asText(resolution.value));
  if (resolution.later) return "later";
  if (!changesInCode(draft))
    scene.notice(draft, { field: "content", message: `It is not compared. ${resolution.missing}` });
  return "unknown";
}

function changesInCode(draft: Draft): boolean {
  return isNew(draft) || draft.edits.some(({ id }) => CONTENT_FIELDS.includes(id));
}

function mustWrite(draft: Draft, declared: Declared, wanted: Wanted, place: Place): boolean {
  const { sighting, mount } = place;
  if (isKept(draft, declared, place)) return false;
  if (isNew(draft) || !recordOf(draft, mount !== undefined) || (sighting && sighting.entry?.type !== "file"))
    return true;
  if (declared.ignores("content")) return false;
  if (wanted === "later") return true;
  return sighting && wanted !== "unknown" ? sighting.content?.sha256 !== wanted.sha256 : changesInCode(draft);
}

function contentEdit(draft: Draft, declared: Declared, wanted: Wanted, place: Place): Edit {
  const { content } = declared.resource.spec;
  const edit = { id: "content", impact: "none", ...reasonForWrite(draft, declared, place) } as const;
  if (draft.scene.isSecret(content) || draft.live?.marker?.declared.content === SECRET) {
    return { ...edit, after: content, secret: true };
  }
  const { entry, content: read } = place.sighting ?? {};
  const before = read ?? (entry?.type === "file" ? { size: entry.size } : undefined);
  if (typeof wanted === "string") return { ...edit, before: before && summaryOf(before), after: content };
  return { ...edit, ...sides(before, before ? withText(draft, wanted) : wanted) };
}

function reasonForWrite(draft: Draft, declared: Declared, { sighting, mount }: Place): Pick<Edit, "cause" | "note"> {
  const record = recordOf(draft, mount !== undefined);
  const found = sighting?.entry?.type;
  // Without the time of the last write, a token's new value looks the same as an edit in the guest.
  const mayBeToken = inputsOf(declared.resource.spec.content).length > 0 && record?.baseline?.modified === undefined;
  const isEditedInGuest = draft.showsOverwrite === true && record !== undefined && !mayBeToken;
  const isSameInCode = CONTENT_FIELDS.every((id) => record?.declared[id] === draft.marker?.declared[id]);
  const isDrift = isNew(draft)
    ? isSameInCode && isEditedInGuest
    : !changesInCode(draft) && (found !== "file" || isEditedInGuest);
  const cause = isDrift ? "drift" : "code";
  if (found === "symlink") return { cause, note: "replaces a symbolic link" };
  if (declared.ignores("content") && mount && !found) return { cause, note: "written only where there is no file" };
  return { cause, note: isEditedInGuest && !isDrift ? "also changed in the guest" : undefined };
}

/** A source is read only when there is something to set it against. */
function withText({ scene: { world }, declared }: Draft, wanted: Content): Content {
  const asset = declared?.resource.spec.asset;
  if (typeof asset !== "string" || wanted.size > MOST_BYTES_SHOWN) return wanted;
  return world.ask(localContent(world.asset(asset))) ?? wanted;
}

function sides(before: Content | undefined, after: Content): { before?: Value; after: Value } {
  if (after.text !== undefined && (!before || before.text !== undefined)) {
    return { before: before?.text, after: after.text };
  }
  return { before: before && summaryOf(before), after: summaryOf(after) };
}

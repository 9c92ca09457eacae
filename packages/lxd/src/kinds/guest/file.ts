import { asText, inputsOf, type Value } from "@lxdcdk/core/manifest";
import { SECRET } from "../../model/marker.js";
import { type Declared, type Draft, type Edit, isNew } from "../draft.js";
import { type Content, contentOf, MOST_BYTES_SHOWN, summaryOf } from "./content.js";
import { defineGuestKind } from "./define.js";
import { placeFile, removeFile } from "./file-apply.js";
import { type Comparison, reviewPlace } from "./place.js";
import { localContent, type Sighting } from "./questions.js";

const CONTENT_FIELDS = ["content", "asset", "size"];

export const guestFile = defineGuestKind({
  name: "guest-file",
  noun: "file",
  fields: [...CONTENT_FIELDS, "mode", "uid", "gid"],
  review: (draft) => reviewPlace(draft, (declared) => compareFile(draft, declared)),
  create: placeFile,
  replace: placeFile,
  update: placeFile,
  remove: removeFile,
});

/** The content that a file is to have, as far as a plan can know it. */
type Wanted = Content | "later" | "unknown";

function compareFile(draft: Draft, declared: Declared): Comparison {
  const wanted = wantedContent(draft, declared);
  const isCompared = !isNew(draft) && !declared.ignores("content") && wanted !== "unknown";
  return {
    type: "file",
    look: { expectedSize: isCompared ? (wanted === "later" ? 0 : wanted.size) : undefined },
    contentEdits: (sighting) =>
      mustWrite(draft, declared, wanted, sighting) ? [contentEdit(draft, declared, wanted, sighting)] : [],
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

function mustWrite(draft: Draft, declared: Declared, wanted: Wanted, sighting: Sighting | undefined): boolean {
  if (isNew(draft) || (sighting && sighting.entry?.type !== "file")) return true;
  if (declared.ignores("content")) return false;
  if (wanted === "later") return true;
  return sighting && wanted !== "unknown" ? sighting.content?.sha256 !== wanted.sha256 : changesInCode(draft);
}

function contentEdit(draft: Draft, declared: Declared, wanted: Wanted, sighting: Sighting | undefined): Edit {
  const { content } = declared.resource.spec;
  // Nothing is recorded of what a token stood for, so a new value looks the same as an edit in the guest.
  const mayBeToken = inputsOf(content).length > 0 && sighting?.entry?.type === "file";
  const edit = {
    id: "content",
    cause: changesInCode(draft) || mayBeToken ? "code" : "drift",
    impact: "none",
    note: sighting?.entry?.type === "symlink" ? "replaces a symbolic link" : undefined,
  } as const;
  if (draft.scene.isSecret(content) || draft.live?.marker?.declared.content === SECRET) {
    return { ...edit, after: content, secret: true };
  }
  const before = sighting?.content;
  if (typeof wanted === "string") return { ...edit, before: before && summaryOf(before), after: content };
  return { ...edit, ...sides(before, before ? withText(draft, wanted) : wanted) };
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

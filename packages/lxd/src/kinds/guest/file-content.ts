import { fingerprint } from "../../model/marker.js";
import { type Declared, type Draft, isNew } from "../draft.js";
import type { Content } from "./content.js";
import { isAsWritten, recordOf } from "./ownership.js";
import type { Place } from "./place.js";
import type { Look } from "./questions.js";

// What the plan and the deploy must agree on about a file's content.

/** Reads a file whose size allows it to be the wanted content, or the content that lxdcdk last wrote. */
export function lookForContent({ live }: Draft, wanted?: Content): Look {
  return {
    sizes: [wanted && fingerprint(wanted.size), live?.marker?.declared.size].filter((size) => size !== undefined),
  };
}

/** Whether a write-once file is there already, and so stays as it is. */
export function isKept(draft: Draft, declared: Declared, place: Place): boolean {
  if (!declared.ignores("content") || !place.sighting?.entry) return false;
  return place.mount !== undefined || recordOf(draft, false) !== undefined || !cameWithImage(draft, place);
}

/** A file on the root disk that is older than its instance came with the image. A copy's came from the original. */
function cameWithImage(draft: Draft, { sighting }: Place): boolean {
  const instance = draft.scene.parentOf(draft);
  if (!instance || instance.declared?.resource.options?.copyOf) return false;
  const createdAt = Math.floor(Date.parse(String(instance.live?.body.created_at)) / 1000);
  return isNew(instance) || (sighting?.entry?.modified ?? Infinity) < createdAt;
}

/** Whether writing the file replaces other content. `wanted` is absent where the plan cannot know it. */
export function replacesContent(draft: Draft, declared: Declared, place: Place, wanted: Content | undefined): boolean {
  const { entry, content } = place.sighting ?? {};
  if (!entry || isKept(draft, declared, place)) return false;
  return wanted === undefined || content?.sha256 !== wanted.sha256;
}

/** Whether the file is there, with content that lxdcdk is not known to have written. */
export function holdsOthersContent(draft: Draft, { sighting, mount }: Place): boolean {
  return sighting?.entry !== undefined && !isAsWritten(recordOf(draft, mount !== undefined), sighting);
}

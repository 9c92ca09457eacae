import { CATALOG } from "@lxdcdk/core/catalog";
import { asText, inputsOf } from "@lxdcdk/core/manifest";
import type { FieldId } from "../../model/fields.js";
import { assetIfAny } from "../../model/live.js";
import { SECRET } from "../../model/marker.js";
import type { Kind, Review } from "../../provider/kind.js";
import { type Proposal, type Proposals, requireAsset } from "../../provider/proposal.js";
import { type Desired, type DesiredResource, type Edit, isNew, type Resource } from "../../provider/resource.js";
import { volumesOf } from "../instance/layout.js";
import {
  contentReadOptions,
  holdsOthersContent,
  isKept,
  placeFile,
  removeFile,
  replacesContent,
} from "./file-steps.js";
import { guestKind } from "./kind.js";
import { isAsWritten, outlivesRestore, recordOf, remountsOf, titleOfMount } from "./ownership.js";
import { type Place, placeInPlan, reviewPlace, reviewRemoval } from "./place.js";
import { type Content, contentOf, localContent, MOST_BYTES_SHOWN, summaryOf, versionOf } from "./reading.js";

const CONTENT_FIELDS: readonly FieldId[] = ["content", "asset", "size"];

export const guestFile = fileKind(CATALOG["guest-file"]);
export const volumeFile = fileKind(CATALOG["volume-file"], [goBeforeMounts]);

/** The server shifts the owners of a volume's files when a container mounts it, and must not do so during a write. */
function* goBeforeMounts(file: Resource): Proposals {
  const volume = file.graph.parentOf(file);
  for (const instance of volume && file.desired ? file.graph.all("instance") : []) {
    if (instance.action && volumesOf(instance, "after").some((each) => each === volume))
      yield { for: instance, waitsFor: { resource: file, isOptional: true } };
  }
}

function fileKind(facts: Kind["facts"], final: Review["final"] = []): Kind {
  const review: Review = {
    desired: [reviewFile, requireSource],
    removed: [(resource) => reviewRemoval(resource, (instance) => reviewLostContent(resource, instance))],
    displacedBy: remountsOf,
    outlivesRestore,
    final,
  };
  return guestKind(facts, review, (resource) => [(job) => placeFile(job, resource)], [removeFile]);
}

/** A file that has left the code may hold the guest's data. On a mounted disk it then stays. */
function reviewLostContent(resource: Resource, instance: Resource): Proposal {
  const {
    live,
    address: { name: path },
  } = resource;
  const { found, mount, obstacle } = placeInPlan(resource, instance, contentReadOptions(resource));
  if (!obstacle && (found?.entry?.type !== "file" || isAsWritten(live?.marker, found))) return {};
  if (!mount) {
    return {
      showsOverwrite: versionOf(found),
      note: `${path} may hold changes that were made in the guest, which are deleted with it.`,
    };
  }
  // A protected file stays a delete, so that the plan refuses it.
  if (live?.marker?.lifecycle?.protect) return {};
  const reason = obstacle ? `it cannot be compared: ${obstacle}` : "its content may not be what lxdcdk wrote";
  const message = `${path} stays on ${titleOfMount(mount)}, because ${reason}.`;
  return {
    action: "release",
    after: resource.before,
    notice: { message, mend: "Delete it in the guest if it is no longer needed." },
  };
}

/** The content that a file is to have, as far as a plan can know it. */
type Wanted = Content | "later" | "unknown";

function* reviewFile(resource: DesiredResource): Proposals {
  const { graph, desired } = resource;
  const { asset, size, content = "" } = desired.manifest.spec;
  const resolution = graph.resolve(content);
  let wanted: Wanted =
    "value" in resolution ? contentOf(asText(resolution.value)) : resolution.later ? "later" : "unknown";
  if (typeof asset === "string") wanted = { size: Number(size), sha256: asset };
  if ("missing" in resolution && !resolution.later && !changesInCode(resource)) {
    yield { uncompared: { field: "content", message: `It is not compared. ${resolution.missing}` } };
  }
  const known = typeof wanted === "string" ? undefined : wanted;
  yield* reviewPlace(resource, {
    type: "file",
    read: desired.ignores("content") ? {} : contentReadOptions(resource, known),
    replacesContent: (place) => replacesContent(resource, desired, place, known),
    compareContent(place) {
      if (!mustWrite(resource, desired, wanted, place)) return {};
      const overwrites = replacesContent(resource, desired, place, known) && holdsOthersContent(resource, place);
      const reason = reasonForWrite(resource, place, overwrites);
      const showsOverwrite = overwrites ? versionOf(place.found) : undefined;
      return {
        showsOverwrite,
        edits: [{ id: "content", impact: "none", ...reason, ...sidesOf(resource, wanted, place) }],
      };
    },
  });
}

function requireSource(resource: DesiredResource): Proposals {
  const { asset } = resource.desired.manifest.spec;
  return typeof asset === "string" && resource.edits.some(({ id }) => id === "content")
    ? requireAsset(resource, asset)
    : [];
}

function changesInCode(resource: Resource): boolean {
  return isNew(resource) || resource.edits.some(({ id }) => CONTENT_FIELDS.includes(id));
}

function mustWrite(resource: Resource, desired: Desired, wanted: Wanted, place: Place): boolean {
  const { found, mount } = place;
  if (isKept(resource, desired, place)) return false;
  if (isNew(resource) || !recordOf(resource, mount !== undefined) || (found && found.entry?.type !== "file"))
    return true;
  if (desired.ignores("content")) return false;
  if (wanted === "later") return true;
  return found && wanted !== "unknown" ? found.content?.sha256 !== wanted.sha256 : changesInCode(resource);
}

/** What the plan shows of the content before and after. */
function sidesOf(
  resource: DesiredResource,
  wanted: Wanted,
  { found }: Place,
): Pick<Edit, "before" | "after" | "secret"> {
  const { content } = resource.desired.manifest.spec;
  if (resource.graph.isSecret(content) || resource.live?.marker?.declared.content === SECRET)
    return { after: content, secret: true };
  const before = found?.content ?? (found?.entry?.type === "file" ? { size: found.entry.size } : undefined);
  if (typeof wanted === "string") return { before: before && summaryOf(before), after: content };
  const after = before ? withText(resource, wanted) : wanted;
  if (after.text !== undefined && (!before || before.text !== undefined))
    return { before: before?.text, after: after.text };
  return { before: before && summaryOf(before), after: summaryOf(after) };
}

function reasonForWrite(
  resource: DesiredResource,
  { found, mount }: Place,
  overwrites: boolean,
): Pick<Edit, "cause" | "note"> {
  const { desired } = resource;
  const record = recordOf(resource, mount !== undefined);
  const type = found?.entry?.type;
  // Without the time of the last write, a token's new value looks the same as an edit in the guest.
  const mayBeToken = inputsOf(desired.manifest.spec.content).length > 0 && record?.baseline?.modified === undefined;
  const isEditedInGuest = overwrites && record !== undefined && !mayBeToken;
  const isSameInCode = CONTENT_FIELDS.every((id) => record?.declared[id] === resource.marker.declared[id]);
  const isDrift = isNew(resource)
    ? isSameInCode && isEditedInGuest
    : !changesInCode(resource) && (type !== "file" || isEditedInGuest);
  const cause = isDrift ? "drift" : "code";
  if (type === "symlink") return { cause, note: "replaces a symbolic link" };
  if (desired.ignores("content") && mount && !type) return { cause, note: "written only where there is no file" };
  return { cause, note: isEditedInGuest && !isDrift ? "also changed in the guest" : undefined };
}

/** A source file is read only when the guest has content to compare it with. */
function withText({ graph: { state }, desired }: Resource, wanted: Content): Content {
  const asset = desired?.manifest.spec.asset;
  if (typeof asset !== "string" || wanted.size > MOST_BYTES_SHOWN) return wanted;
  const file = assetIfAny(state, asset);
  return (file !== undefined && state.query(localContent(file))) || wanted;
}

import { isOn, labelOf } from "../../model/fields.js";
import { worstOf } from "../../model/impact.js";
import type { Live } from "../../model/live.js";
import { type Declared, type Draft, isNew } from "../draft.js";
import { refuseMissingOriginal } from "../storage/original.js";
import { changedCloudInit, cloudInitDemand, noticeHiddenCloudInit } from "./cloud-init.js";
import { noteFrozenOriginal } from "./copy.js";
import { type Effect, effectsOf, isVirtualMachine, usesCloudInit } from "./effects.js";
import { expandOver, partOf, partsOf, profilesOf, rootDiskOf } from "./expanded.js";
import { refuseImpossibleCheck } from "./health.js";
import { withholdingInitialEdits } from "./initial.js";
import { reviewPlacement } from "./placement.js";
import { PROTECTION, refuseIfProtected, refuseIfSnapshotted, rootDiskObjection } from "./refusals.js";
import { addPendingRestart, awaitedBy, waitingParts } from "./restarts.js";
import { noticeMovedAlias, refuseMissingImage } from "./source.js";
import { isUp, willRun } from "./status.js";

export function reviewInstance(draft: Draft): void {
  const { declared, live, marker } = draft;
  if (draft.action === "delete") refuseIfProtected(draft);
  if (!declared || !marker) return;

  reviewPlacement(draft);
  if (live && draft.action !== "create") withholdingInitialEdits(draft, () => reviewExisting(draft, declared, live));
  if (isNew(draft)) reviewNew(draft, declared);
  noticeHiddenCloudInit(draft);
  refuseImpossibleCheck(draft);

  const { image, running, stopTimeout } = declared.resource.options ?? {};
  const keepsImage = !isNew(draft) && !declared.adopts;
  draft.marker = { ...marker, image: keepsImage ? live?.marker?.image : image, running, stopTimeout };
}

function reviewNew(draft: Draft, declared: Declared): void {
  const { scene } = draft;
  refuseMissingImage(draft);
  refuseMissingOriginal(draft);
  noteFrozenOriginal(draft);
  if (isVirtualMachine(draft) && !scene.world.server.drivers.includes("qemu")) {
    scene.refuse(draft, { message: "This server cannot run virtual machines: it has no qemu driver." });
  }
  // A new project's default profile is empty. Any other that is not found is unknown, as it is without a server.
  const inNewProject = scene.find({ kind: "project", name: declared.project })?.action === "create";
  const hasAllProfiles = scene
    .links(draft, "after")
    .every(({ target, reference }) => target || reference.optional || (inNewProject && reference.name === "default"));
  const image = declared.resource.options?.image;
  if (hasAllProfiles && !rootDiskOf(expandOver(draft, draft.after, "after"))) {
    scene.refuse(draft, {
      field: "rootDisk",
      message: "Neither the instance nor any of its profiles has a root disk.",
      mend: 'Add rootDisk: { pool: "default" } to one of them.',
    });
  }
  if (draft.action !== "create") return;
  // The plan calls it a container or a virtual machine already.
  draft.edits = draft.edits.filter(({ id }) => id !== "type");
  if (!willRun(draft)) draft.notes.push("It is not started.");
  if (image === undefined) return;
  draft.edits.unshift({ id: "image", after: image, cause: "code", impact: "none", virtual: true });
}

function reviewExisting(draft: Draft, declared: Declared, live: Live): void {
  const staysUp = isUp(live) && willRun(draft);
  const effects = rateEdits(draft, staysUp);
  const awaited = awaitedBy(draft);
  addPendingRestart(draft, [...awaited.map(({ part }) => part), ...waitingParts(effects)]);
  if (!staysUp) draft.pendingRestart = [];

  reviewImage(draft, declared, live);
  reviewRunning(draft, live);

  const demand = declared.adopts ? undefined : cloudInitDemand([...awaited, ...cloudInitChanges(draft)]);
  if (demand?.step === "rebuild") {
    draft.action = "replace";
    draft.notes.push(demand.reason);
  }

  const needsStop = draft.action === "rename" || draft.action === "move" || worstOf(draft.edits) === "restart";
  if (isUp(live) && live.body.ephemeral && (needsStop || !staysUp) && draft.action !== "replace") {
    draft.action = "replace";
    draft.notes.push("It is ephemeral, so stopping it deletes it. It is made again.");
  }

  if (draft.action === "replace") {
    refuseIfProtected(draft);
    refuseIfSnapshotted(draft);
    draft.notes.push("The root disk is wiped. MAC addresses, fixed addresses and attached volumes are kept.");
    draft.rolling = isUp(live);
  } else if (staysUp && (needsStop || demand || (declared.mayRestart && draft.pendingRestart.length > 0))) {
    planRestart(
      draft,
      needsStop ? undefined : (demand?.reason ?? `Brings ${draft.pendingRestart.join(", ")} into force.`),
    );
  }
  if (draft.action === "rename" && usesCloudInit(expandOver(draft, draft.after, "after"))) {
    draft.notes.push("Under a new name, cloud-init runs its first-boot steps again.");
  }
  if (live.marker?.unfinished?.boot === "again" && willRun(draft)) draft.rolling = true;
}

function planRestart(draft: Draft, reason: string | undefined): void {
  draft.action ??= "restart";
  draft.impact = "restart";
  draft.hasWork = true;
  draft.rolling = true;
  if (reason) draft.notes.push(reason);
}

/** Rates each edit by what it does to the merged configuration, and gives those effects. */
function rateEdits(draft: Draft, staysUp: boolean): Effect[] {
  if (draft.edits.length === 0) return [];
  const before = expandOver(draft, draft.before, "after");
  const after = expandOver(draft, draft.after, "after");
  const objection = draft.action !== "replace" && rootDiskObjection(draft, before, after);
  if (objection) draft.scene.refuse(draft, objection);
  draft.liftsProtection = isOn(before.config.get(PROTECTION)) && !isOn(after.config.get(PROTECTION));

  const effects = staysUp ? effectsOf(draft, before, after) : [];
  const edited = new Set(draft.edits.map(({ id }) => partOf(id)));
  for (const edit of draft.edits.filter(({ virtual }) => !virtual)) {
    if (edit.id === "profiles") {
      const brought = effects.filter(({ id }) => !edited.has(partOf(id)));
      edit.impact = worstOf(brought);
      edit.note =
        brought.length > 0 ? `changes ${[...new Set(brought.map(({ id }) => partOf(id)))].join(", ")}` : undefined;
    } else {
      const effect = effects.find(({ id }) => id === edit.id);
      edit.impact = effect?.impact ?? "none";
      edit.note = effect?.note;
    }
  }
  // A device of its own hides a profile's whole, so keys can change that no edit names.
  for (const effect of effects) {
    if (draft.edits.some(({ id }) => id === effect.id)) continue;
    const edit = draft.edits.find(({ id }) => partOf(id) === partOf(effect.id));
    if (edit && worstOf([edit, effect]) !== edit.impact) {
      Object.assign(edit, { impact: effect.impact, note: `also changes ${labelOf(effect.id)}` });
    }
  }
  return effects;
}

function reviewImage(draft: Draft, declared: Declared, live: Live): void {
  const [before, after] = [live.marker?.image, declared.resource.options?.image];
  if (declared.adopts || declared.ignores("image") || before === after) {
    if (after !== undefined && draft.action !== "replace") noticeMovedAlias(draft, after);
    return;
  }
  draft.action = "replace";
  draft.edits.unshift({ id: "image", before, after, cause: "code", impact: "data-loss", virtual: true });
}

function reviewRunning(draft: Draft, live: Live): void {
  const wanted = draft.declared?.resource.options?.running;
  const before = live.body.status === "Frozen" && wanted === true ? "frozen" : isUp(live);
  const after = willRun(draft);
  if (before === after) return;
  const cause = live.marker?.running === wanted && !live.marker?.unfinished ? "drift" : "code";
  draft.edits.push({ id: "running", before, after, cause, impact: after ? "none" : "interrupt", virtual: true });
}

/** The cloud-init keys that this plan changes for an instance, itself or through a profile that it does not override. */
function cloudInitChanges(draft: Draft): { part: string; source: Draft }[] {
  const layers = [...profilesOf(draft, draft.after), draft];
  return layers.flatMap((layer, index) =>
    changedCloudInit(layer).filter(
      ({ part }) => !layers.slice(index + 1).some(({ after }) => partsOf(after).has(part)),
    ),
  );
}

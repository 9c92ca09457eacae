import { type Draft, isNew, titleOf } from "../../draft.js";
import { instance as instanceKind } from "../../instance/index.js";
import { imageObjection } from "../../instance/source.js";
import { willRun } from "../../instance/status.js";
import { whatIsMissing } from "../original.js";
import { otherAliases } from "./aliases.js";
import { ownFingerprint, takenObjection } from "./apply.js";
import { declaredSource } from "./source.js";

export function reviewImage(draft: Draft): void {
  const { declared, live, marker } = draft;
  if (!declared || !marker) return;
  const own = ownFingerprint(live);
  // Each alias is a request of its own.
  draft.edits = draft.edits.map((edit) => (edit.id === "aliases" ? { ...edit, virtual: true } : edit));
  if (live && !live.gone && own !== undefined && own !== live.body.fingerprint) {
    // The other edits are differences from an image that is someone else's.
    const before = String(live.body.fingerprint);
    draft.edits = [{ id: "fingerprint", before, after: own, cause: "drift", impact: "none", virtual: true }];
    draft.action = "replace";
  } else if (!isNew(draft) && draft.edits.some(({ id }) => id === "source")) draft.action = "replace";
  if (draft.action === "replace") draft.notes.push("Instances that were made from it stay as they are.");
  if (isNew(draft)) refuseBadSource(draft);
  // An automatic update is no reason to write the marker.
  const isWritten = draft.action !== undefined || draft.edits.length > 0 || draft.hasWork;
  draft.marker = { ...marker, image: isWritten ? own : live?.marker?.image };
}

function refuseBadSource(draft: Draft): void {
  const { scene, declared } = draft;
  const source = declaredSource(declared?.resource);
  if (!source) scene.refuse(draft, { message: "The image has no source." });
  else if ("image" in source) {
    const message = scene.world.ask(imageObjection(source.image, draft.address.project, "elsewhere"));
    if (message) scene.refuse(draft, { field: "from", message });
  } else if ("instance" in source) {
    const address = { kind: instanceKind.name, project: declared?.project, name: source.instance };
    const missing = whatIsMissing(scene, instanceKind, address, source.snapshot);
    const instance = scene.find(address);
    if (missing) scene.refuse(draft, { field: "instance", message: missing });
    else if (instance && source.snapshot === undefined && willRun(instance)) {
      const message = `The server cannot publish the running ${titleOf(instance)}.`;
      scene.refuse(draft, { field: "instance", message, mend: "Publish a snapshot of it, or stop it." });
    }
  } else if (source.rootfs === undefined) refuseTaken(draft, source.asset);
}

/** The fingerprint of an image in one file is known beforehand. */
function refuseTaken(draft: Draft, fingerprint: string): void {
  const holder = neighboursOf(draft).find(({ live }) => live?.body.fingerprint === fingerprint);
  if (!holder?.live || holder.kind.isIncidental(holder.live)) return;
  const { name } = holder.live.address;
  const objection = takenObjection(draft, fingerprint, name === fingerprint ? [] : [name]);
  if (objection) draft.scene.refuse(draft, { field: "file", ...objection });
}

/** An alias may move between images of the app, but is never taken from one that keeps it. */
export function refuseSharedAliases(draft: Draft): void {
  if (!draft.declared) return;
  const own = ownFingerprint(draft.live);
  const others = neighboursOf(draft).filter(({ after, live, declared }) => {
    return after && (declared || own === undefined || live?.body.fingerprint !== own);
  });
  for (const alias of [draft.address.name, ...otherAliases(draft.declared.wanted)]) {
    const holder = others.find(({ address, after }) => address.name === alias || otherAliases(after).includes(alias));
    if (!holder) continue;
    const message = `The alias "${alias}" belongs to the ${titleOf(holder)}.`;
    draft.scene.refuse(draft, { field: "aliases", message, mend: "Remove it from one of them." });
  }
}

function neighboursOf(draft: Draft): Draft[] {
  return draft.scene.all("image").filter((other) => other !== draft && other.address.project === draft.address.project);
}

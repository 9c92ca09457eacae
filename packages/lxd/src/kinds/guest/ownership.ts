import { LxdcdkError } from "@lxdcdk/core/manifest";
import { oncePer } from "../../model/collections.js";
import { textAt } from "../../model/fields.js";
import { fingerprint, type Marker } from "../../model/marker.js";
import { constructPathOf, type Declared, type Draft, isNew, isRealChange, type Scene } from "../draft.js";
import { type Device, profilesOf } from "../instance/expanded.js";
import { accessTo, mayHoldData } from "./access.js";
import type { Sighting } from "./questions.js";

// Whose is what lies at a path in a guest? The marker is on the instance, but the bytes on a mounted disk can outlive
// the instance, be written by the guest, and be older or newer than a snapshot that was restored.

/** Something was at the path before the stack put anything there, so the stack does not delete it. */
export function wasThere(marker: Marker | undefined): boolean {
  return marker?.baseline?.existed === true || marker?.unfinished?.create === true;
}

/** The marker, unless it is about a disk that the path no longer lies on. */
export function recordOf(draft: Draft, isOnMount: boolean): Marker | undefined {
  const { live, address, scene } = draft;
  const instance = scene.parentOf(draft);
  if (!instance || live?.marker?.unfinished?.create || (isNew(instance) && !isOnMount)) return undefined;
  return live?.marker && !accessTo(address.name, instance).getsOtherDisk ? live.marker : undefined;
}

/** The changes that mount another disk at the path. */
export function remountsOf(draft: Draft): Draft[] {
  const instance = draft.scene.parentOf(draft);
  if (!instance?.after || !draft.after || isNew(instance)) return [];
  const layers = [instance, ...profilesOf(instance, instance.before), ...profilesOf(instance, instance.after)];
  const changed = [...new Set(layers)].filter((layer) => layer.after && isRealChange(layer));
  return changed.length > 0 && accessTo(draft.address.name, instance).getsOtherDisk ? changed : [];
}

/** Whether a file is known to hold what lxdcdk last wrote to it. */
export function isAsWritten(record: Marker | undefined, { entry, content }: Sighting): boolean {
  if (!record || entry?.type !== "file") return false;
  if (record.baseline?.modified === entry.modified) return true;
  const { asset, content: inline } = record.declared;
  if (asset !== undefined) return content?.sha256 !== undefined && fingerprint(content.sha256) === asset;
  return content?.text !== undefined && fingerprint(content.text) === inline;
}

/** What a change is about to do at a path. */
export interface Write {
  readonly sighting: Sighting;
  /** The disk that the path lies on, unless that is the root disk. */
  readonly mount: Device | undefined;
  /** It replaces content that differs from the declared. */
  readonly replacesContent: boolean;
}

/** What a write takes from someone else on a mounted disk, in words, if it takes anything. That needs `--adopt`. */
export function takenBy(
  draft: Draft,
  declared: Declared,
  { sighting, mount, replacesContent }: Write,
): string | undefined {
  const { entry, isEmpty } = sighting;
  const instance = draft.scene.parentOf(draft);
  if (!entry || !mount || !instance || recordOf(draft, true) || !mayHoldData(mount, instance)) return undefined;
  const subject = `${draft.address.name} is already on ${titleOfMount(mount)}`;
  if (replacesContent) return `${subject}, with other content.`;
  // An empty directory of root's is a mount point or a parent, which nobody chose to make.
  const isChowned =
    entry.type !== "symlink" &&
    (["uid", "gid"] as const).some((id) => !declared.ignores(id) && entry[id] !== declared.resource.spec[id]);
  return isChowned && !isEmpty ? `${subject}, with the owner ${entry.uid}:${entry.gid}.` : undefined;
}

export function titleOfMount(mount: Device): string {
  return `the ${mount.has("pool") ? "volume" : "host path"} "${textAt(mount, "source")}"`;
}

export function adoptionNeeded(draft: Draft, taken: string): LxdcdkError {
  return new LxdcdkError({
    message: `${taken} It was left as it is.`,
    mend: `\`lxdcdk diff\` shows the difference. To take it over, deploy with --adopt ${constructPathOf(draft)}.`,
  });
}

/** Whether earlier work of this deploy, such as a boot or a command, may have written to the instance's root disk. */
export function isWrittenByDeploy(instance: Draft): boolean {
  return isRealChange(instance) || instancesWithCommands(instance.scene).has(instance);
}

const instancesWithCommands = oncePer(
  (scene: Scene) =>
    new Set(
      scene
        .all("guest-command")
        .filter(isRealChange)
        .map((command) => scene.parentOf(command)),
    ),
);

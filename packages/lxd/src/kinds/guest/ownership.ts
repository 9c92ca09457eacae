import { posix } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Address } from "../../model/address.js";
import { type Device, type Expanded, isMount, volumeNameOf } from "../../model/devices.js";
import { sameValue, textAt } from "../../model/fields.js";
import { checksum, type Marker } from "../../model/marker.js";
import {
  constructPathOf,
  contentsOf,
  type Desired,
  isNew,
  isRealChange,
  isRunning,
  type Resource,
  runsAfterwards,
  startsEmpty,
  titleOf,
} from "../../provider/resource.js";
import { volumesOf } from "../instance/layout.js";
import { expandOver, isVirtualMachine, profilesOf } from "../instance/state.js";
import { type Accounts, modeText, permissionsOver } from "./permissions.js";
import type { PathContents } from "./reading.js";

// Decides who owns what is at a path in a guest. The marker is on the instance, but the bytes on a mounted disk can
// outlive the instance, be written by the guest, and be older or newer than a snapshot that was restored.

/** What can be done with a path in a guest while a plan is made, and when it is applied. */
interface PathAccess {
  /** What is at the path now says nothing of what will be there: the path gets a new root disk, or another disk. */
  readonly isFresh: boolean;
  /** The disk that the path will lie on, unless that is the root disk. */
  readonly mount?: Device;
  readonly getsOtherDisk: boolean;
  /** Why the path cannot be read now. */
  readonly unreadable?: string;
  /** Why it cannot be written during the deploy. */
  readonly unwritable?: string;
  /** The disk that it lies on is yet to be restored, so its marker stands for what will be there. */
  readonly isRestored: boolean;
}

export function accessTo(path: string, instance: Resource): PathAccess {
  if (!instance.kind.power) {
    const [mount, isFresh] = [asMount(instance), startsEmpty(instance)];
    return { mount, isFresh, getsOtherDisk: isFresh, isRestored: instance.restoration !== undefined };
  }
  const [before, after] = [
    mountOver(path, mergedSettingsOf(instance, "before")),
    mountOver(path, mergedSettingsOf(instance, "after")),
  ];
  const volume = after && volumeAt(after, instance);
  const isRestored =
    instance.restoration !== undefined && (!after || !instance.before || volume?.restoration !== undefined);
  const isSameMount =
    isRestored || ["pool", "source", "path"].every((key) => sameValue(before?.get(key), after?.get(key)));
  const sameDisk = isSameMount && !(volume && startsEmpty(volume) && (isRestored || volume.action === "replace"));
  return {
    isFresh: !sameDisk || (!isRestored && (!instance.before || (isNew(instance) && !after))),
    isRestored,
    mount: after,
    getsOtherDisk: !sameDisk,
    unreadable: isRunning(instance) ? undefined : obstacleWhileStopped(instance, before),
    unwritable: runsAfterwards(instance) ? undefined : obstacleWhileStopped(instance, after),
  };
}

/** The files of a `VolumeFile`'s volume are treated as if an instance had that volume mounted. */
function asMount({ address: { pool = "", name } }: Resource): Device {
  return new Map(Object.entries({ type: "disk", pool, source: name }));
}

/** The disk that a path in an instance or a volume lies on, unless that is a root disk. */
export function diskAt(path: string, parent: Resource, settings: Expanded): Device | undefined {
  return parent.kind.power ? mountOver(path, settings) : asMount(parent);
}

export function mergedSettingsOf(instance: Resource, when: "before" | "after"): Expanded {
  return expandOver(instance, instance[when] ?? instance.before, when);
}

function obstacleWhileStopped(instance: Resource, mount: Device | undefined): string | undefined {
  if (isVirtualMachine(instance)) return `the files of ${titleOf(instance)} can be reached only while it runs`;
  return mount && `${textAt(mount, "path")} is mounted only while ${titleOf(instance)} runs`;
}

/** The volumes and host folders that an instance mounts. */
export function mountsOf({ devices }: Expanded): Device[] {
  return [...devices.values()].filter(isMount);
}

/** The innermost mount that a path lies on. */
function mountOver(path: string, instance: Expanded): Device | undefined {
  const pointOf = (disk: Device): string => posix.resolve("/", textAt(disk, "path") ?? "/");
  return mountsOf(instance)
    .filter((disk) => `${path}/`.startsWith(`${pointOf(disk)}/`))
    .sort((one, other) => pointOf(one).length - pointOf(other).length)
    .at(-1);
}

/** Whether a mount can hold data from before this deploy. A volume that the deploy creates empty cannot. */
export function mayHoldData(mount: Device, instance: Resource): boolean {
  const volume = volumeAt(mount, instance);
  return !volume || !startsEmpty(volume) || volume.desired?.manifest.options?.copyOf !== undefined;
}

function volumeAt(mount: Device, { graph, address: { project } }: Resource): Resource | undefined {
  const [pool, name = ""] = [textAt(mount, "pool"), volumeNameOf(mount)];
  return pool === undefined ? undefined : graph.find({ kind: "volume", project, pool, name });
}

/** A path on a volume that is not restored stays as it is, whatever becomes of the root disk. */
export function outlivesRestore(address: Address, instance: Resource): boolean {
  const mount = instance.before && mountOver(address.name, mergedSettingsOf(instance, "before"));
  return mount !== undefined && !volumeAt(mount, instance)?.restoration;
}

/** Whether something was at the path before the stack put anything there, so the stack does not delete it. */
export function wasThere(marker: Marker | undefined): boolean {
  return marker?.baseline?.existed === true || marker?.unfinished?.create === true;
}

/** The record of a path: its live marker, unless that is about a disk that the path no longer lies on. */
export function recordOf(resource: Resource, isOnMount: boolean): Marker | undefined {
  const { live, address, graph } = resource;
  const instance = graph.parentOf(resource);
  if (!instance || live?.marker?.unfinished?.create || (startsEmpty(instance) && !isOnMount)) return undefined;
  return live?.marker && !accessTo(address.name, instance).getsOtherDisk ? live.marker : undefined;
}

/** The changes that mount another disk at the path. */
export function remountsOf(resource: Resource): Resource[] {
  const instance = resource.graph.parentOf(resource);
  if (!instance?.kind.power || !instance.after || !resource.after || isNew(instance) || instance.restoration) return [];
  const replaced = volumesOf(instance, "after").filter(({ action }) => action === "replace");
  const layers = [
    instance,
    ...profilesOf(instance, instance.before),
    ...profilesOf(instance, instance.after),
    ...replaced,
  ];
  const changed = [...new Set(layers)].filter((layer) => layer.after && isRealChange(layer));
  return changed.length > 0 && accessTo(resource.address.name, instance).getsOtherDisk ? changed : [];
}

/** Whether a file is known to hold what lxdcdk last wrote to it. */
export function isAsWritten(record: Marker | undefined, { entry, content }: PathContents): boolean {
  if (!record || entry?.type !== "file") return false;
  if (record.baseline?.modified === entry.modified) return true;
  const { asset, content: inline } = record.declared;
  if (asset !== undefined) return content?.sha256 !== undefined && checksum(content.sha256) === asset;
  return content?.text !== undefined && checksum(content.text) === inline;
}

/** What a change is about to do at a path. */
interface PathWrite {
  readonly found: PathContents;
  /** The disk that the path lies on, unless that is the root disk. */
  readonly mount: Device | undefined;
  /** The write replaces content that differs from the desired content. */
  readonly replacesContent: boolean;
  readonly accounts?: Accounts;
}

/** What a write takes from someone else on a mounted disk, in words, if it takes anything. That needs `--adopt`. */
export function takenBy(
  resource: Resource,
  desired: Desired,
  { found, mount, replacesContent, accounts }: PathWrite,
): string | undefined {
  const { entry, isEmpty } = found;
  const instance = resource.graph.parentOf(resource);
  if (!entry || !mount || !instance || recordOf(resource, true) || !mayHoldData(mount, instance)) return undefined;
  const subject = `${resource.address.name} is already on ${titleOfMount(mount)}`;
  if (replacesContent) return `${subject}, with other content.`;
  // An empty directory of root's is a mount point or a parent, which nobody chose to make.
  if (isEmpty || entry.type === "symlink") return undefined;
  const { mode, uid, gid } = permissionsOver(entry, desired, accounts);
  if (uid !== entry.uid || gid !== entry.gid) return `${subject}, with the owner ${entry.uid}:${entry.gid}.`;
  return mode === entry.mode ? undefined : `${subject}, with the mode ${modeText(entry.mode)}.`;
}

export function titleOfMount(mount: Device): string {
  return `the ${mount.has("pool") ? "volume" : "host path"} "${textAt(mount, "source")}"`;
}

export function adoptionNeeded(resource: Resource, taken: string): LxdcdkError {
  return new LxdcdkError({
    message: `${taken} It was left as it is.`,
    mend: `\`lxdcdk diff\` shows the difference. To take it over, deploy with --adopt ${constructPathOf(resource)}.`,
  });
}

/** Whether earlier work of this deploy, such as a boot or a command, may have written to the instance's root disk. */
export function isWrittenByDeploy(instance: Resource): boolean {
  const runs = (each: Resource): boolean =>
    ["guest-command", "guest-resource"].includes(each.kind.name) && isRealChange(each);
  return isRealChange(instance) || contentsOf(instance).some(runs);
}

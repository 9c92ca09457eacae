import { posix } from "node:path";
import { sameValue, textAt } from "../../model/fields.js";
import { type Draft, isNew, isRunning, titleOf } from "../draft.js";
import { isVirtualMachine } from "../instance/effects.js";
import { type Device, type Expanded, expandOver, isRootDisk } from "../instance/expanded.js";
import { runsAfterwards } from "./define.js";

/** What can be done with a path in a guest while a plan is made, and when it is applied. */
export interface Access {
  /** What is at the path now says nothing of what will be there: the path gets a new root disk, or another disk. */
  readonly isFresh: boolean;
  /** The disk that the path will lie on, unless that is the root disk. */
  readonly mount?: Device;
  readonly getsOtherDisk: boolean;
  /** Why the path cannot be read now. */
  readonly unreadable?: string;
  /** Why it cannot be written during the deploy. */
  readonly unwritable?: string;
}

export function accessTo(path: string, instance: Draft): Access {
  const [before, after] = [
    mountOver(path, settingsOf(instance, "before")),
    mountOver(path, settingsOf(instance, "after")),
  ];
  const sameDisk = ["pool", "source", "path"].every((key) => sameValue(before?.get(key), after?.get(key)));
  return {
    isFresh: !instance.before || !sameDisk || (isNew(instance) && !after),
    mount: after,
    getsOtherDisk: !sameDisk,
    unreadable: isRunning(instance) ? undefined : obstacleWhileStopped(instance, before),
    unwritable: runsAfterwards(instance) ? undefined : obstacleWhileStopped(instance, after),
  };
}

export function settingsOf(instance: Draft, when: "before" | "after"): Expanded {
  return expandOver(instance, instance[when] ?? instance.before, when);
}

function obstacleWhileStopped(instance: Draft, mount: Device | undefined): string | undefined {
  if (isVirtualMachine(instance)) return `the files of ${titleOf(instance)} can be reached only while it runs`;
  return mount && `${textAt(mount, "path")} is mounted only while ${titleOf(instance)} runs`;
}

/** The volumes and host folders that an instance mounts. */
export function mountsOf({ devices }: Expanded): Device[] {
  return [...devices.values()].filter(
    (device) => device.get("type") === "disk" && device.has("path") && !isRootDisk(device),
  );
}

/** The innermost mount that a path lies on. */
export function mountOver(path: string, instance: Expanded): Device | undefined {
  const pointOf = (disk: Device): string => posix.resolve("/", textAt(disk, "path") ?? "/");
  return mountsOf(instance)
    .filter((disk) => `${path}/`.startsWith(`${pointOf(disk)}/`))
    .sort((one, other) => pointOf(one).length - pointOf(other).length)
    .at(-1);
}

/** Whether a mount can hold data from before this deploy. A volume that the deploy creates empty cannot. */
export function mayHoldData(mount: Device, { scene, address: { project } }: Draft): boolean {
  const [pool, name = ""] = [textAt(mount, "pool"), textAt(mount, "source")?.split("/")[0]];
  const volume = pool === undefined ? undefined : scene.find({ kind: "volume", project, pool, name });
  return !volume || !isNew(volume) || volume.declared?.resource.options?.copyOf !== undefined;
}

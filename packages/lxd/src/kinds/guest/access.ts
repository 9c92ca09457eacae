import { posix } from "node:path";
import { sameValue, textAt } from "../../model/fields.js";
import { type Draft, isNew, isRunning, titleOf } from "../draft.js";
import { isVirtualMachine } from "../instance/effects.js";
import { type Device, expandOver, isRootDisk } from "../instance/expanded.js";
import { runsAfterwards } from "./define.js";

/** What can be done with a path in a guest while a plan is made, and when it is applied. */
export interface Access {
  /** What is at the path now says nothing of what will be there: the instance is new, or the path gets another disk. */
  readonly isFresh: boolean;
  readonly isOnMount: boolean;
  readonly getsOtherDisk: boolean;
  /** Why the path cannot be read now. */
  readonly unreadable?: string;
  /** Why it cannot be written during the deploy. */
  readonly unwritable?: string;
}

export function accessTo(path: string, instance: Draft): Access {
  const [before, after] = [mountOver(path, instance, "before"), mountOver(path, instance, "after")];
  const sameDisk = ["pool", "source", "path"].every((key) => sameValue(before?.get(key), after?.get(key)));
  return {
    isFresh: isNew(instance) || !instance.live || !sameDisk,
    isOnMount: after !== undefined,
    getsOtherDisk: !sameDisk,
    unreadable: isRunning(instance) ? undefined : obstacleWhileStopped(instance, before),
    unwritable: runsAfterwards(instance) ? undefined : obstacleWhileStopped(instance, after),
  };
}

function obstacleWhileStopped(instance: Draft, mount: Device | undefined): string | undefined {
  if (isVirtualMachine(instance)) return `the files of ${titleOf(instance)} can be reached only while it runs`;
  return mount && `${textAt(mount, "path")} is mounted only while ${titleOf(instance)} runs`;
}

/** The innermost disk, other than the root disk, that a path lies on. */
function mountOver(path: string, instance: Draft, when: "before" | "after"): Device | undefined {
  const pointOf = (disk: Device): string => posix.resolve("/", textAt(disk, "path") ?? "/");
  return [...expandOver(instance, instance[when] ?? instance.before, when).devices.values()]
    .filter((device) => device.get("type") === "disk" && !isRootDisk(device))
    .filter((disk) => `${path}/`.startsWith(`${pointOf(disk)}/`))
    .sort((one, other) => pointOf(one).length - pointOf(other).length)
    .at(-1);
}

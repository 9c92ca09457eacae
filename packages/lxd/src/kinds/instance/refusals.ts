import { apiPath } from "../../client/index.js";
import { isOn } from "../../model/fields.js";
import type { Question } from "../../model/live.js";
import type { Draft, Remark } from "../draft.js";
import { shrinks } from "../sizes.js";
import { isVirtualMachine } from "./effects.js";
import { type Expanded, expandOver, rootDiskOf } from "./expanded.js";

/** What the server would say to this change of an existing instance's root disk. */
export function rootDiskObjection(instance: Draft, before: Expanded, after: Expanded): Remark | undefined {
  const [old, root] = [rootDiskOf(before), rootDiskOf(after)];
  if (!old) return undefined;
  const subject = `Instance "${instance.address.name}"`;
  if (!root) return { field: `devices.${old.name}`, message: `${subject} would be left without a root disk.` };
  const [oldPool, pool] = [old.device.get("pool"), root.device.get("pool")];
  if (oldPool !== pool) {
    return {
      field: `devices.${root.name}.pool`,
      message: `${subject} has its root disk on pool "${oldPool}", and the server cannot change that to "${pool}" in place.`,
      mend: "Keep the pool, or give the instance a root disk of its own and make it again with --replace.",
    };
  }
  if (isVirtualMachine(instance) && shrinks({ before: old.device.get("size"), after: root.device.get("size") })) {
    return {
      field: `devices.${root.name}.size`,
      message: `${subject} is a virtual machine, whose disk cannot shrink.`,
    };
  }
  return undefined;
}

export function refuseIfProtected(draft: Draft): void {
  if (!isOn(expandOver(draft, draft.before, "before").config.get("security.protection.delete"))) return;
  draft.scene.refuse(draft, {
    field: "security.protection.delete",
    message: "The instance is protected, and this plan would wipe it.",
    mend: "Lift the protection in a deploy of its own.",
  });
}

export function refuseIfSnapshotted(draft: Draft): void {
  const { project, name } = (draft.live ?? draft).address;
  const path = apiPath(["instances", name, "snapshots"], { project });
  const snapshots: Question<string[] | null | undefined> = { id: path, answer: (client) => client.find(path) };
  const count = draft.scene.world.ask(snapshots)?.length ?? 0;
  if (count === 0) return;
  draft.scene.refuse(draft, {
    field: "image",
    message: `The instance has ${count === 1 ? "a snapshot" : `${count} snapshots`}, which cannot outlive a rebuild.`,
    mend: "Delete the snapshots first.",
  });
}

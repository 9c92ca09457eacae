import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import { type Body, isOn, pathOf } from "../../model/fields.js";
import type { Live, Question } from "../../model/live.js";
import type { Draft, Remark } from "../draft.js";
import type { Job } from "../job.js";
import { changedSincePlan } from "../recheck.js";
import { shrinks } from "../sizes.js";
import { isVirtualMachine } from "./effects.js";
import { type Expanded, expandOver, rootDiskOf } from "./expanded.js";
import { expandedFieldsOf } from "./recheck.js";
import { lastStart } from "./status.js";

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

export const PROTECTION = "security.protection.delete";

const PROTECTED: Remark = {
  field: PROTECTION,
  message: "The instance is protected, and this plan would wipe it.",
  mend: "Lift the protection in a deploy of its own.",
};

export function refuseIfProtected(draft: Draft): void {
  if (isOn(expandOver(draft, draft.before, "before").config.get(PROTECTION))) draft.scene.refuse(draft, PROTECTED);
}

export function refuseIfSnapshotted(draft: Draft): void {
  const objection = draft.scene.world.ask(snapshotObjection((draft.live ?? draft).address));
  if (objection) draft.scene.refuse(draft, objection);
}

function snapshotObjection({ project, name }: Address): Question<Remark | undefined> {
  const path = apiPath(["instances", name, "snapshots"], { project });
  return {
    id: `${path} before a rebuild`,
    async answer(client) {
      const count = (await client.find<string[] | null>(path))?.length ?? 0;
      if (count === 0) return undefined;
      return {
        field: "image",
        message: `The instance has ${count === 1 ? "a snapshot" : `${count} snapshots`}, which cannot outlive a rebuild.`,
        mend: "Delete the snapshots first.",
      };
    },
  };
}

/** Checks again, just before an instance is stopped to be wiped, what the plan checked. A rebuild checks none of it. */
export async function confirmWipe({ draft, client, remotes }: Job, live: Live): Promise<void> {
  if (isOn((live.body.expanded_config as Body["config"])?.[PROTECTION])) throw new LxdcdkError(PROTECTED);
  const imageOf = ({ body }: Live): unknown => body.config?.["volatile.base_image"];
  if (draft.live && imageOf(draft.live) !== imageOf(live) && lastStart(draft.live) !== lastStart(live)) {
    throw changedSincePlan(draft, "has been rebuilt and started");
  }
  const planned = draft.live && expandedFieldsOf(draft.live);
  for (const [id, value] of expandedFieldsOf(live)) {
    const isDependent = pathOf(id)[2] === "dependent" && isOn(value) && !isOn(planned?.get(id));
    if (isDependent) throw changedSincePlan(draft, "would take a volume with it: it has got a dependent disk");
  }
  const objection = draft.action === "replace" && (await snapshotObjection(live.address).answer(client, remotes));
  if (objection) throw new LxdcdkError(objection);
}

import type { InstanceRef } from "../../client/index.js";
import { defineKind, type KindDefinition } from "../define.js";
import { holderOf, withDisk } from "../disk-turns.js";
import type { Draft } from "../draft.js";
import { refOf, willRun } from "../instance/status.js";
import type { Job } from "../job.js";
import type { Kind } from "../kind.js";

type Placing = "scope" | "parentKind" | "markerHost" | "list" | "collection";

/** A kind that lives inside an instance, where the server knows nothing of it. */
export function defineGuestKind(definition: Omit<KindDefinition, Placing>): Kind {
  const steps = (["create", "update", "replace", "remove"] as const).flatMap((name) => {
    const step = definition[name];
    return step ? [[name, (job: Job) => withDisk(job.client, holderOf(job), "guest", () => step(job))] as const] : [];
  });
  return defineKind({
    scope: "project",
    parentKind: "instance",
    markerHost: "parent",
    list: null,
    collection: () => [],
    ...definition,
    ...Object.fromEntries(steps),
  });
}

export function instanceOf({ address }: Job): InstanceRef {
  return refOf({ ...address, name: address.parent ?? "" });
}

/** Whether an instance runs once the plan has dealt with it. */
export function runsAfterwards(instance: Draft): boolean {
  if (instance.selected && instance.declared) return willRun(instance);
  return instance.live !== undefined && instance.kind.isRunning(instance.live);
}

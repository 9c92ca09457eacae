import { CATALOG } from "@lxdcdk/core/catalog";
import { type Input, inputsOf, type Json, type Value } from "@lxdcdk/core/manifest";
import { commandOf } from "../../model/command.js";
import type { FieldId } from "../../model/fields.js";
import type { Impact } from "../../model/impact.js";
import { checksum } from "../../model/marker.js";
import { commit, type Step, type Steps } from "../../provider/job.js";
import { notice, type Proposals } from "../../provider/proposal.js";
import {
  type Desired,
  type DesiredResource,
  type Edit,
  isNew,
  type Resource,
  runsAfterwards,
  startsEmpty,
  titleOf,
} from "../../provider/resource.js";
import { DEFAULT_COMMAND_TIMEOUT, runCommand, withOnFailure } from "../instance/exec.js";
import { guestKind, impactOn, instanceOf } from "./kind.js";

// What a command has done cannot be undone, so deleting one only removes its marker.
export const guestCommand = guestKind(
  CATALOG["guest-command"],
  { desired: [compareInputs, holdBackInRollback, planRun] },
  commandSteps,
  [],
  new Map([["timeout", DEFAULT_COMMAND_TIMEOUT]]),
);

/** The deploy-time values in each field that has any. Secrets are left out, since a checksum could reveal one. */
function watchedInputs({ graph }: Resource, { fields, ignores }: Desired): [id: FieldId, inputs: Input[]][] {
  return [...fields].flatMap(([id, value]) => {
    const inputs = inputsOf(value).filter((input) => !graph.isSecret(input));
    return inputs.length > 0 && !ignores(id) ? [[id, inputs]] : [];
  });
}

function mayRun(resource: Resource): boolean {
  return !resource.isRecordOnly && (isNew(resource) || resource.hasWork || resource.edits.length > 0);
}

function* compareInputs(resource: DesiredResource): Proposals {
  if (isNew(resource)) return;
  const inCode = resource.edits.filter(({ id }) => id !== "timeout");
  const inInputs = changedInputs(resource, resource.desired).filter(({ id }) => !inCode.some((edit) => edit.id === id));
  yield { edits: [...inCode, ...inInputs], hasWork: resource.hasWork || inCode.length > 0 };
}

/** An old migration must not run again, so in a rollback a command runs only for its triggers, or in a new instance. */
function* holdBackInRollback(resource: DesiredResource): Proposals {
  const { graph, desired, live, isTriggered } = resource;
  const instance = graph.parentOf(resource);
  if (desired.rollback === undefined || !instance || isTriggered || !(isNew(resource) || resource.hasWork)) return;
  const isInNewInstance = startsEmpty(instance) || (!live && instance.live?.marker?.rollback === desired.rollback);
  const isPutOff = live?.marker?.unfinished?.run && !runsAfterwards(instance);
  if (isInNewInstance || isPutOff || live?.marker?.unfinished?.rollback === desired.rollback) return;
  const sums = watchedInputs(resource, desired).flatMap(([id, inputs]) => {
    const now = graph.resolve(inputs);
    return "value" in now ? [[id, checksum(now.value)]] : [];
  });
  const marker = { baseline: sums.length > 0 ? Object.fromEntries(sums) : undefined };
  yield { action: "update", isRecordOnly: true, edits: [], hasWork: false, marker, note: "It does not run again." };
}

function* planRun(resource: DesiredResource): Proposals {
  const instance = resource.graph.parentOf(resource);
  if (!instance || !mayRun(resource)) return;
  if (runsAfterwards(instance)) {
    const impact = impactIn(instance, resource.desired.manifest.options?.impact);
    return yield { impact, rolling: impact === "restart" };
  }
  yield notice({ message: `This waits for a deploy in which ${titleOf(instance)} runs.` });
  yield { edits: [], hasWork: false, marker: { unfinished: { run: true } } };
}

/** A command disturbs only an instance that was running, but can destroy data in any that exists. */
function impactIn(instance: Resource, declared: Impact = "live"): Impact {
  const applies = declared === "data-loss" ? instance.action !== "create" : impactOn(instance) !== "none";
  return applies ? declared : "none";
}

/** The fields whose text is as it was, but in which an address or the like has, or may get, another value. */
function changedInputs(resource: Resource, desired: Desired): Edit[] {
  const { graph, live } = resource;
  return watchedInputs(resource, desired).flatMap(([id, inputs]): Edit[] => {
    const now = graph.resolve(inputs);
    if ("value" in now ? checksum(now.value) === live?.marker?.baseline?.[id] : !now.later) return [];
    const value = desired.fields.get(id) as Value;
    const secret = graph.isSecret(value);
    const resolved = graph.resolve(value);
    const after = "value" in resolved && !secret ? resolved.value : value;
    const note = "value" in now ? "a deploy-time value in it has changed" : "runs if a deploy-time value in it changes";
    return [{ id, after, cause: "code", impact: "none", note, ...(secret && { secret }) }];
  });
}

function commandSteps(resource: DesiredResource): Steps {
  const { desired, live, marker } = resource;
  const isPutOff = marker.unfinished?.run;
  if (isPutOff || !mayRun(resource)) return [commit];
  const runIfDue: Step = async (job) => {
    const sums: Record<string, Json> = {};
    for (const [id, inputs] of watchedInputs(resource, desired)) sums[id] = checksum(await job.resolve(inputs));
    // Where the plan said "runs if a deploy-time value in it changes", that is known only now.
    const hasNewValues = Object.entries(sums).some(([id, sum]) => sum !== live?.marker?.baseline?.[id]);
    if (isNew(resource) || resource.hasWork || hasNewValues) {
      // A new command that fails leaves no marker, and so is new again next time.
      if (live) await job.recordIntent({ run: true });
      const [instance, command] = [instanceOf(job), commandOf(await job.resolve(desired.manifest.spec))];
      job.progress("running");
      await withOnFailure(job, instance, desired.manifest.options?.onFailure, runCommand(job, instance, command));
    }
    await job.commit(() => ({ baseline: Object.keys(sums).length > 0 ? sums : undefined }));
  };
  return [runIfDue];
}

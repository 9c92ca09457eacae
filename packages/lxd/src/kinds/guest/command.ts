import { CATALOG } from "@lxdcdk/core/catalog";
import { type Input, inputsOf, type Json, LxdcdkError, OUTPUT_LIMITS, type Value } from "@lxdcdk/core/manifest";
import { commandOf } from "../../model/command.js";
import type { FieldId } from "../../model/fields.js";
import type { Marker } from "../../model/marker.js";
import { checksum } from "../../model/marker.js";
import { commit, type Job, type Step, type Steps } from "../../provider/job.js";
import type { Attributes, Kind } from "../../provider/kind.js";
import type { Proposals } from "../../provider/proposal.js";
import {
  type Desired,
  type DesiredResource,
  type Edit,
  isNew,
  type Resource,
  runsAfterwards,
  startsEmpty,
} from "../../provider/resource.js";
import { DEFAULT_COMMAND_TIMEOUT, runCommand, withOnFailure } from "../instance/exec.js";
import { guestKind, impactOfCommand, instanceOf, putOff } from "./kind.js";

const ATTRIBUTES: Attributes = {
  read({ attribute }, { marker }) {
    const value = marker?.result?.[attribute === "exitCode" ? "exitCode" : "output"];
    return value === undefined ? { missing: "has not run" } : { value };
  },
  mayChange: (_token, resource) => mayRun(resource),
};

// What a command has done cannot be undone, so deleting one only removes its marker.
export const guestCommand: Kind = {
  ...guestKind(
    CATALOG["guest-command"],
    { desired: [keepResult, compareInputs, holdBackInRollback, planRun] },
    commandSteps,
    [],
    new Map([["timeout", DEFAULT_COMMAND_TIMEOUT]]),
  ),
  attributes: ATTRIBUTES,
  isDue,
};

function keepResult({ desired, live, action }: DesiredResource): Proposals {
  return desired.manifest.spec.capture && action !== "create" ? [{ marker: { result: live?.marker?.result } }] : [];
}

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
  if (isNew(resource)) return yield { isConditional: false };
  const inCode = resource.edits.filter(({ id }) => id !== "timeout");
  const inInputs = changedInputs(resource, resource.desired).filter(({ id }) => !inCode.some((edit) => edit.id === id));
  const edits = [...inCode, ...inInputs];
  yield { edits, hasWork: resource.hasWork || inCode.length > 0, ...(edits.length > 0 && { isConditional: false }) };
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
  yield runsAfterwards(instance)
    ? impactOfCommand(instance, resource.desired.manifest.options?.impact)
    : putOff(instance);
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
    let { result } = marker;
    if (resource.isConditional ? await isDue(job) : isNew(resource) || resource.hasWork || hasNewValues) {
      // A new command that fails leaves no marker, and so is new again next time.
      if (live) await job.recordIntent({ run: true });
      result = await run(job, desired);
    }
    await job.commit(() => ({ baseline: Object.keys(sums).length > 0 ? sums : undefined, result }));
  };
  return [runIfDue];
}

/** A trigger that turns out to change marks the command as pending first. */
async function isDue(job: Job): Promise<boolean> {
  return (await job.read())?.marker?.unfinished?.run === true;
}

async function run(job: Job, { manifest: { spec, options = {} } }: Desired): Promise<Marker["result"]> {
  const [instance, command] = [instanceOf(job), commandOf(await job.resolve(spec))];
  let output = "";
  const onStdout = (chunk: string): void => {
    if (output.length <= OUTPUT_LIMITS.captured) output += chunk;
  };
  job.progress("running");
  const running = runCommand(job, instance, command, { allowFailure: options.allowFailure, onStdout });
  const exitCode = await withOnFailure(job, instance, options.onFailure, running);
  if (!spec.capture) return undefined;
  if (Buffer.byteLength(output) > OUTPUT_LIMITS.captured) {
    const message = `The command ran, but its output is longer than the ${OUTPUT_LIMITS.captured / 1024} KiB that captureOutput records.`;
    throw new LxdcdkError({ message, mend: "Have it print less, or print the rest to standard error." });
  }
  if (job.resource.graph.secrets.areIn(output)) {
    const message =
      "The command ran, but its output holds a secret, and the guest can read what captureOutput records.";
    throw new LxdcdkError({ message, mend: "Keep the secret out of its standard output." });
  }
  return { output: output.replace(/\r?\n$/, ""), exitCode };
}

import {
  type AttributeToken,
  asText,
  attributesIn,
  type Json,
  LxdcdkError,
  type Spec,
  type Value,
  withAttributes,
} from "@lxdcdk/core/manifest";
import { keyOf } from "../../model/address.js";
import { commandOf, type RecordedCommands } from "../../model/command.js";
import type { Job } from "../../provider/job.js";
import { changedSincePlan } from "../../provider/recheck.js";
import { type DesiredResource, isServing } from "../../provider/resource.js";
import { awaitAgent } from "../instance/agent.js";
import { DEFAULT_COMMAND_TIMEOUT, runCommand, withOnFailure } from "../instance/exec.js";
import { instanceOf } from "./kind.js";
import { wasThere } from "./ownership.js";
import { agrees, describeState, readState, type State, trimmed } from "./state.js";

/** What the marker records of a guest resource's spec. */
export function commandsOf(
  { read, remove }: Spec,
  lookUp: (token: AttributeToken) => Json | undefined,
): RecordedCommands {
  return withAttributes({ read: read ?? null, ...(remove && { remove }) }, lookUp) as Value & RecordedCommands;
}

async function readNow(job: Job, read: Value = null): Promise<State> {
  const state = await readState(
    job.client,
    instanceOf(job),
    commandOf(await job.resolve(read)),
    DEFAULT_COMMAND_TIMEOUT,
  );
  if (typeof state === "string") throw new LxdcdkError(`It cannot be compared: ${state}.`);
  return state;
}

/** It is read once, so that what triggers other work is also what decides on `apply`. */
function firstState(job: Job): Promise<State> {
  return job.once(`state ${keyOf(job.resource.address)}`, async () => {
    await awaitAgent(job);
    job.progress("reading");
    return readNow(job, job.resource.desired?.manifest.spec.read);
  });
}

async function wantedValue(job: Job): Promise<string> {
  return asText(await job.resolve(job.resource.desired?.manifest.spec.value ?? ""));
}

export async function isDue(job: Job): Promise<boolean> {
  return !agrees(await firstState(job), await wantedValue(job));
}

export async function applyIfDifferent(job: Job, { desired, marker, live, action }: DesiredResource): Promise<void> {
  const { spec, options } = desired.manifest;
  const attributes = attributesIn([spec.read ?? null, spec.remove ?? null]);
  const values = (await job.resolve(attributes)) as Json[];
  const commands = commandsOf(spec, (token) => values[attributes.indexOf(token)]);

  const found = await firstState(job);
  const isFirst = !live?.marker?.commands;
  const baseline = isFirst && found.exitCode === 0 && found.text !== "" ? { existed: true } : marker.baseline;
  if (action === "replace" || (await isDue(job))) {
    // After a first read that fails, nobody knows whose the thing is. So it becomes the stack's only once it is applied.
    if (!isFirst || found.exitCode === 0) await job.commit(() => ({ commands, baseline, unfinished: { run: true } }));
    await withOnFailure(job, instanceOf(job), options?.onFailure, applyAndConfirm(job, spec));
  }
  await job.commit(() => ({ commands, baseline }));
}

async function applyAndConfirm(job: Job, spec: Spec): Promise<void> {
  job.progress("applying");
  await runCommand(job, instanceOf(job), commandOf(await job.resolve(spec.apply ?? null)));
  const [state, value] = [await readNow(job, spec.read), await wantedValue(job)];
  if (agrees(state, value)) return;
  const isSecret = job.resource.graph.isSecret(spec.value);
  throw new LxdcdkError({
    message: `Its apply succeeded, but its read ${isSecret ? "does not print the value." : describeState(state)}`,
    mend: isSecret ? undefined : `It must print ${JSON.stringify(trimmed(value))}, and exit with 0.`,
  });
}

export async function removeIfOwn(job: Job): Promise<void> {
  const { resource } = job;
  const marker = resource.live?.marker;
  const { read, remove } = marker?.commands ?? {};
  const instance = await job.confirmParent();
  if (remove === undefined || wasThere(marker) || !instance) return;
  if (!isServing(instance)) throw changedSincePlan(resource.graph.parentOf(resource) ?? resource, "has been stopped");
  // The read may need a secret that the removal does not.
  const canRead = "value" in resource.graph.resolve(read ?? null);
  if (canRead && agrees(await readNow(job, read), "")) return;
  job.progress("removing");
  await runCommand(job, instanceOf(job), commandOf(await job.resolve(remove)));
}

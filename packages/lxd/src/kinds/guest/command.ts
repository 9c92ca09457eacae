import { type Input, inputsOf, type Json, type Value } from "@lxdcdk/core/manifest";
import { fingerprint } from "../../model/marker.js";
import { type Declared, type Draft, type Edit, isNew, isRunning, titleOf } from "../draft.js";
import type { Job } from "../job.js";
import { planned } from "../procedures.js";
import { defineGuestKind, runsAfterwards } from "./define.js";
import { runCommand } from "./run.js";

export const guestCommand = defineGuestKind({
  name: "guest-command",
  noun: "command",
  fields: ["command", "values", "cwd", "uid", "gid", "timeout"],
  movable: ["name"],
  review: reviewCommand,
  create: runIfOwed,
  update: runIfOwed,
  // What a command has done cannot be undone, so it is only forgotten.
  remove: async () => {},
});

/** The deploy-time values in each field that has any. A fingerprint of a secret would give it away. */
function watchedInputs({ scene }: Draft, { wanted, ignores }: Declared): [id: string, inputs: Input[]][] {
  return [...wanted].flatMap(([id, value]) => {
    const inputs = inputsOf(value).filter((input) => !scene.isSecret(input));
    return inputs.length > 0 && !ignores(id) ? [[id, inputs]] : [];
  });
}

function mayRun(draft: Draft): boolean {
  return isNew(draft) || draft.hasWork || draft.edits.length > 0;
}

function reviewCommand(draft: Draft): void {
  const { scene, declared, marker } = draft;
  const instance = scene.parentOf(draft);
  if (!instance || !declared || !marker) return;
  if (!isNew(draft)) {
    const inCode = draft.edits.filter(({ id }) => id !== "timeout");
    draft.hasWork ||= inCode.length > 0;
    draft.edits = [...inCode, ...changedInputs(draft, declared).filter(({ id }) => !inCode.some((it) => it.id === id))];
  }
  if (!mayRun(draft)) return;

  draft.impact = isRunning(instance) && !isNew(instance) ? "live" : "none";
  for (const edit of draft.edits) edit.impact = "none";
  if (runsAfterwards(instance)) return;
  scene.notice(draft, { message: `This waits for a deploy in which ${titleOf(instance)} runs.` });
  Object.assign(draft, { edits: [], hasWork: false, impact: "none" });
  draft.marker = { ...marker, unfinished: { run: true } };
}

/** The fields whose text is as it was, but in which an address or the like has, or may get, another value. */
function changedInputs(draft: Draft, declared: Declared): Edit[] {
  const { scene, live } = draft;
  return watchedInputs(draft, declared).flatMap(([id, inputs]): Edit[] => {
    const now = scene.resolve(inputs);
    if ("value" in now ? fingerprint(now.value) === live?.marker?.baseline?.[id] : !now.later) return [];
    const value = declared.wanted.get(id) as Value;
    const secret = scene.isSecret(value);
    const resolved = scene.resolve(value);
    const after = "value" in resolved && !secret ? resolved.value : value;
    const note = "value" in now ? "a deploy-time value in it has changed" : "runs if a deploy-time value in it changes";
    return [{ id, after, cause: "code", impact: "none", note, ...(secret && { secret }) }];
  });
}

async function runIfOwed(job: Job): Promise<void> {
  const { draft } = job;
  const { declared, marker } = planned(draft);
  job.arrived();
  const isPutOff = marker.unfinished?.run;
  if (isPutOff || !mayRun(draft)) return job.commit();

  const values: Record<string, Json> = {};
  for (const [id, inputs] of watchedInputs(draft, declared)) values[id] = fingerprint(await job.resolve(inputs));
  const hasNewValues = Object.entries(values).some(([id, value]) => value !== draft.live?.marker?.baseline?.[id]);
  if (isNew(draft) || draft.hasWork || hasNewValues) {
    // A new one that fails leaves no marker, and so is new again next time.
    if (draft.live) await job.intend({ run: true });
    await runCommand(job, declared.resource.spec);
  }
  await job.commit(() => ({ baseline: Object.keys(values).length > 0 ? values : undefined }));
}

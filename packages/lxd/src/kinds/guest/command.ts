import { once } from "node:events";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { CATALOG } from "@lxdcdk/core/catalog";
import { asText, type Input, inputsOf, type Json, LxdcdkError, type Spec, type Value } from "@lxdcdk/core/manifest";
import { type ExecResult, exec } from "../../client/index.js";
import type { FieldId } from "../../model/fields.js";
import { checksum } from "../../model/marker.js";
import { commit, type Job, type Step, type Steps } from "../../provider/job.js";
import { notice, type Proposals } from "../../provider/proposal.js";
import {
  type Desired,
  type DesiredResource,
  type Edit,
  isNew,
  type Resource,
  titleOf,
} from "../../provider/resource.js";
import { runsAfterwards } from "../instance/state.js";
import { guestKind, impactOn, instanceOf } from "./kind.js";

const DEFAULT_TIMEOUT = 600;

// What a command has done cannot be undone, so deleting one only removes its marker.
export const guestCommand = guestKind(
  CATALOG["guest-command"],
  { desired: [compareInputs, planRun] },
  commandSteps,
  [],
  new Map([["timeout", DEFAULT_TIMEOUT]]),
);

/** The deploy-time values in each field that has any. Secrets are left out, since a checksum could reveal one. */
function watchedInputs({ graph }: Resource, { fields, ignores }: Desired): [id: FieldId, inputs: Input[]][] {
  return [...fields].flatMap(([id, value]) => {
    const inputs = inputsOf(value).filter((input) => !graph.isSecret(input));
    return inputs.length > 0 && !ignores(id) ? [[id, inputs]] : [];
  });
}

function mayRun(resource: Resource): boolean {
  return isNew(resource) || resource.hasWork || resource.edits.length > 0;
}

function* compareInputs(resource: DesiredResource): Proposals {
  if (isNew(resource)) return;
  const inCode = resource.edits.filter(({ id }) => id !== "timeout");
  const inInputs = changedInputs(resource, resource.desired).filter(({ id }) => !inCode.some((edit) => edit.id === id));
  yield { edits: [...inCode, ...inInputs], hasWork: resource.hasWork || inCode.length > 0 };
}

function* planRun(resource: DesiredResource): Proposals {
  const instance = resource.graph.parentOf(resource);
  if (!instance || !mayRun(resource)) return;
  if (runsAfterwards(instance)) return yield { impact: impactOn(instance) };
  yield notice({ message: `This waits for a deploy in which ${titleOf(instance)} runs.` });
  yield { edits: [], hasWork: false, marker: { unfinished: { run: true } } };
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
      await runCommand(job, desired.manifest.spec);
    }
    await job.commit(() => ({ baseline: Object.keys(sums).length > 0 ? sums : undefined }));
  };
  return [runIfDue];
}

const TAIL_LINES = 20;
const NOT_FOUND = 127;

interface Command {
  readonly command: readonly Json[];
  readonly config?: Readonly<Record<string, Json>>;
  readonly cwd?: string;
  readonly uid?: number;
  readonly gid?: number;
  readonly timeout?: number;
}

/** Passes the output on line by line, and fails unless the command succeeds. */
async function runCommand(job: Job, spec: Spec): Promise<void> {
  const {
    command,
    config = {},
    cwd,
    uid,
    gid,
    timeout = DEFAULT_TIMEOUT,
  } = (await job.resolve(spec)) as Json & Command;
  const words = command.map(asText);
  const variables = Object.entries(config).map(([key, value]) => [key.slice("environment.".length), asText(value)]);

  // Whole lines, since a secret that was cut in two would not be recognised and hidden.
  const tail: string[] = [];
  const output = new PassThrough();
  const lines = createInterface({ input: output, crlfDelay: Infinity }).on("line", (line) => {
    if (tail.push(line) > TAIL_LINES) tail.shift();
    job.output(line);
  });
  job.progress("running");
  const result = await exec(job.client, instanceOf(job), {
    command: words,
    environment: Object.fromEntries(variables),
    cwd,
    uid,
    gid,
    timeoutSeconds: timeout,
    onOutput: (chunk) => output.writable && output.write(chunk),
  }).finally(() => Promise.all([once(lines, "close"), output.end()]));
  if (result.exitCode === 0) return;

  const ending = tail.length > 0 ? ` The end of its output:\n${tail.join("\n")}` : "";
  throw new LxdcdkError(`${describeFailure(result, words, timeout)}${ending}`);
}

function describeFailure({ exitCode, timedOut }: ExecResult, [program = ""]: string[], timeout: number): string {
  if (timedOut) return `The command was killed after its timeout of ${timeout} s.`;
  if (exitCode !== NOT_FOUND) return `The command exited with ${exitCode}.`;
  const hint = /\s/.test(program) ? ' No shell splits the command: list its words, or say ["sh", "-c", script].' : "";
  return `The command exited with ${NOT_FOUND}, which means that a program was not found.${hint}`;
}

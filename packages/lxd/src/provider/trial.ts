import { randomBytes } from "node:crypto";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { hasCode, ServerError, unlessMissing } from "../client/index.js";
import type { Address } from "../model/address.js";
import type { Body } from "../model/body.js";
import type { Fields } from "../model/fields.js";
import type { Live } from "../model/live.js";
import { confirm, type Job, type Step, type Steps } from "./job.js";
import type { DesiredResource } from "./resource.js";
import { createSteps, deleteSteps, postToCollection } from "./rest.js";

// The server validates nothing without making it, so a resource that holds data is replaced only after a trial.

/** An address beside a resource's own, for something that exists only while the resource is made again. */
export function spareAddressOf(address: Address): Address {
  return { ...address, name: `lxdcdk-${randomBytes(6).toString("hex")}` };
}

/** Has the server make a resource with these fields under a spare name, and deletes it again. */
export async function runTrial(
  job: Job,
  resource: DesiredResource,
  fields: Fields,
  request: Body,
  target?: string,
): Promise<"passed" | "over quota"> {
  const { client } = job;
  const at = spareAddressOf(resource.address);
  const { v, app, stack, home, path, declared } = resource.marker;
  const body = await job.bodyOf(fields, { v, app, stack, home, path, at, declared, unfinished: { trial: true } });
  job.progress("trying the new one out");
  try {
    await postToCollection(job, { ...body, ...request, name: at.name }, target);
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    // The project's limits leave no room for both, so the new one may still be valid.
    if (hasCode(error, "over-quota")) return "over quota";
    throw new LxdcdkError(
      { message: `The new one cannot be made, so the old one was left as it is. ${error.message}` },
      { cause: error },
    );
  }
  await unlessMissing(client.write("DELETE", job.api.url(at)));
  return "passed";
}

/** `request` is what the creation needs besides the fields. `around` wraps the steps that follow the trial. */
export function replaceAfterTrial(
  resource: DesiredResource,
  request: Body = {},
  around = (steps: Steps): Steps => steps,
): Steps {
  const trial: Step = (job) => runTrial(job, resource, resource.desired.fields, request);
  return [confirm, trial, ...around([...deleteSteps(), ...createSteps(resource)])];
}

/** What a killed deploy left of a trial holds no data, so it is deleted without consent. */
export function discardTrial(live: Live): Live {
  return live.marker?.unfinished?.trial ? { ...live, gone: true } : live;
}

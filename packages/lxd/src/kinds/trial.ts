import { randomBytes } from "node:crypto";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, ServerError, unlessMissing } from "../client/index.js";
import type { Address } from "../model/address.js";
import type { Body, Fields } from "../model/fields.js";
import type { Job } from "./job.js";
import { planned } from "./procedures.js";

/** An address beside a resource's own, for something that exists only while the resource is made again. */
export function spareAddressOf(address: Address): Address {
  return { ...address, name: `lxdcdk-${randomBytes(6).toString("hex")}` };
}

/**
 * Has the server make a resource with these fields under a spare name, and deletes it again. The server validates
 * nothing without making it, and a rebuild must not find out after it has wiped the old one.
 */
export async function runTrial(
  job: Job,
  fields: Fields,
  request: Body,
  target?: string,
): Promise<"passed" | "over quota"> {
  const { draft, client } = job;
  const at = spareAddressOf(draft.address);
  const { v, app, stack, home, path, declared } = planned(draft).marker;
  const body = await job.bodyOf(fields, { v, app, stack, home, path, at, declared, unfinished: { trial: true } });
  job.progress("trying the new one out");
  try {
    const list = apiPath(draft.kind.collection(at), { project: at.project, target });
    await client.write("POST", list, { ...body, ...request, name: at.name });
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    // The project's limits leave no room for two, which says nothing against the new one.
    if (/Reached maximum/i.test(error.reason)) return "over quota";
    throw new LxdcdkError(
      { message: `The new one cannot be made, so the old one was left as it is. ${error.message}` },
      { cause: error },
    );
  }
  await unlessMissing(client.write("DELETE", draft.kind.url(at)));
  return "passed";
}

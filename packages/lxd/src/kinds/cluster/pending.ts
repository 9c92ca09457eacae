import { LxdcdkError } from "@lxdcdk/core/manifest";
import { unlessMissing } from "../../client/index.js";
import { sameAddress } from "../../model/address.js";
import type { Live } from "../../model/live.js";
import { sameOwner, saysTheSame } from "../../model/marker.js";
import type { Job } from "../job.js";
import type { Kind } from "../kind.js";
import { pollUntil } from "../poll.js";

/** A standalone server does not tell whether it is still working on a pending pool or network, so it gets this long. */
const CREATION_SECONDS = 5;

/**
 * Creates a pool or network of which a standalone server has a `Pending` record. Incus leaves one when the client
 * disconnects during the creation, and cannot complete it, so the record is deleted first.
 */
export async function createOverPending(job: Job, kind: Kind): Promise<void> {
  // A creation that is still running undoes itself by name, and would take a new one with it.
  let left: Live | undefined;
  await pollUntil(CREATION_SECONDS, async () => {
    left = await job.read();
    if (left?.gone) job.progress("waiting for an earlier attempt to end");
    return !left?.gone;
  });
  if (!left) return kind.create(job);

  const { draft } = job;
  if (!left.gone && sameAddress(left.address, draft.address) && saysTheSame(left.marker, draft.marker)) {
    return job.finish();
  }
  if (!left.gone || !sameOwner(left.marker, draft.live?.marker)) {
    throw new LxdcdkError("It has been made since the plan was made. Deploy again.");
  }
  await refuseRunningBridge(job, left);
  await unlessMissing(job.client.write("DELETE", kind.url(job.address)));
  await kind.create(job);
}

/** Deleting a pending bridge leaves its interface on the host, where it would block the name and have no owner. */
async function refuseRunningBridge({ client, draft, address }: Job, { body }: Live): Promise<void> {
  if (body.type !== "bridge" || !(await client.find(draft.kind.url(address, "state")))) return;
  throw new LxdcdkError({
    message: "The bridge is pending, but the host has its interface: the server is slow, or crashed while making it.",
    mend: `Deploy again. If this stays, run \`ip link delete ${address.name}\` on the host first.`,
  });
}

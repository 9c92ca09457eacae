import { resendingAfter, ServerError, unlessMissing } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import type { Job } from "../job.js";
import type { Kind } from "../kind.js";
import { inTurn } from "../turns.js";

const ATTEMPTS = 8;
const PAUSE_MS = 50;

// To bring a bridge up or down, Incus looks at every interface of the host, and gives up if one goes meanwhile:
// as one does whenever any instance stops. Except in a rename or on a cluster, it has then changed nothing.
// The rest of the message comes from `ip`, and varies: "does not exist", "No such device", or output that is no JSON.
const VANISHED = /bridge children interfaces/;

/** Has a kind send its requests again when they fail for that reason. */
export function outlastingVanishedInterfaces(kind: Kind): Kind {
  const { create } = kind;
  const createOnCluster = again((job: Job) => createOrWithdraw(kind, job, create));
  const remove = again(kind.remove);
  const relocate = again((job: Job) => renameOrUndo(kind, job));
  const outlasting: Partial<Kind> = {
    create: (job) => (job.client.server.clustered ? createOnCluster(job) : create(job)),
    post: again(kind.post),
    write: again(kind.write),
    remove: (job) => takingBridgeDown(job, () => remove(job)),
    relocate: (job) => takingBridgeDown(job, () => relocate(job)),
  };
  return Object.assign(kind, outlasting);
}

/** A bridge that goes is such an interface too, and many at once would use up each other's attempts. */
function takingBridgeDown({ client, draft }: Job, work: () => Promise<void>): Promise<void> {
  const isAtRisk = client.server.flavor === "incus" && draft.live?.body.type === "bridge";
  return isAtRisk ? inTurn(client, "bridges", work) : work();
}

/** A cluster keeps a bridge that failed on some member, and takes no second request to make it. */
async function createOrWithdraw(kind: Kind, job: Job, create: Kind["create"]): Promise<void> {
  const withdraw = again(async () => void (await unlessMissing(job.client.write("DELETE", kind.url(job.address)))));
  try {
    await create(job);
  } catch (error) {
    if (isVanished(error)) await withdraw();
    throw error;
  }
}

/** A rename that fails halfway leaves the bridge down under its new name, and no edit brings it up. Renaming does. */
async function renameOrUndo(kind: Kind, { client, address: from, draft: { address: to } }: Job): Promise<void> {
  const rename = (at: Address, { name }: Address) => client.write("POST", kind.url(at), { name });
  const undo = again(async () => {
    if (await client.find(kind.url(to))) await rename(to, from);
  });
  try {
    await rename(from, to);
  } catch (error) {
    if (isVanished(error)) await undo();
    throw error;
  }
}

function isVanished(error: unknown): boolean {
  return error instanceof ServerError && VANISHED.test(error.reason);
}

function again<Args extends unknown[]>(send: (...args: Args) => Promise<void>): typeof send {
  return (...args) =>
    resendingAfter({ matches: isVanished, attempts: ATTEMPTS, pauseMs: PAUSE_MS }, () => send(...args));
}

import { LxdcdkError } from "@lxdcdk/core/manifest";
import { resendingAfter } from "./resend.js";

/** The server answered, and its answer was a refusal or a failed operation. */
export class ServerError extends LxdcdkError {
  override readonly name: string = "ServerError";

  constructor(
    /** The HTTP status, or the operation's code. */
    readonly status: number,
    /** The server's own words. */
    readonly reason: string,
  ) {
    const mend = mendFor(reason);
    // The server's words have no full stop to set them off from ours.
    super({ message: `The server said: ${mend ? reason.replace(/\.?$/, ".") : reason}`, mend });
  }
}

const MEMBER_LOST =
  /Missing event connection|Server isn't ready yet|member is unavailable|Failed (to connect|connecting) to (cluster )?member|peer .* is down/i;
const AWAIT_MEMBER = "A cluster member seems to be down, and `cluster list` shows which. Deploy again once it is back.";

const SEND_LESS =
  "Incus 7 takes at most 1 MiB for all the keys and devices of a resource. Move large values to a GuestFile.";

const RECORD_NAME_TAKEN = "UNIQUE constraint failed: networks_zones_records.name";
const RENAME_RECORD = "This server takes no two records of one name, even in different zones. Later releases do.";

// LXD says only the first.
const RESTRICTED = /^(not authorized|Certificate is restricted|User does not have permission for project .*)$/i;
const ASK_ADMINISTRATOR =
  "If this client is restricted to some projects, it cannot change the server, its pools, or what lives in another.";

function mendFor(reason: string): string | undefined {
  if (reason.includes(RECORD_NAME_TAKEN)) return RENAME_RECORD;
  if (RESTRICTED.test(reason)) return ASK_ADMINISTRATOR;
  if (MEMBER_LOST.test(reason)) return AWAIT_MEMBER;
  return reason.includes("request body too large") ? SEND_LESS : undefined;
}

/** There was no usable reply, so a write may or may not have happened. */
export class ConnectionError extends LxdcdkError {
  override readonly name: string = "ConnectionError";
}

export const UNKNOWN_RESULT = "The change may or may not have been made; the next plan will show.";

/** The code that Node or undici gave an error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

// To tell what uses an ACL or a zone, the server looks at every network, project and ACL. If one of those is deleted
// meanwhile, it answers 404, though what was asked for is there.
const BYSTANDER_GONE = /Failed getting [\w ]+ usage|Failed to get network config for/;

function isBystanderGone(error: unknown): boolean {
  return error instanceof ServerError && error.status === 404 && BYSTANDER_GONE.test(error.reason);
}

// Excludes a profile's list of busy instances: the server has saved that profile, so a repeat would apply nothing.
const BUSY = /^(?!.*following instances).*(is busy running|database is locked)/s;

/** Whether the server refused a request because other work held the lock of the instance or of the database. */
export function isBusy(error: unknown): boolean {
  return error instanceof ServerError && BUSY.test(error.reason);
}

// An update of an instance ends by listing its snapshots in its backup file. That fails while one of them is being
// renamed or deleted, as the server changes a snapshot's two records one after the other.
const SNAPSHOT_CHANGING = /^(?!.*following instances).*Instance snapshot record (missing|count doesn't match)/s;

function isSnapshotChanging(error: unknown): boolean {
  return error instanceof ServerError && SNAPSHOT_CHANGING.test(error.reason);
}

/** Sends a request again, for half a second, when other work on the server made it fail. */
export function outlastingBystanders<T>(send: () => Promise<T>, method = "GET"): Promise<T> {
  // The server may have saved the change before it failed on a snapshot, and only a PUT is safe to send twice.
  const matches = (error: unknown): boolean =>
    isBystanderGone(error) || isBusy(error) || (method === "PUT" && isSnapshotChanging(error));
  return resendingAfter({ matches, attempts: 8, pauseMs: 20 }, send);
}

/** Turns a 404 into `undefined`. */
export async function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof ServerError && error.status === 404 && !isBystanderGone(error)) return undefined;
    throw error;
  }
}

import { LxdcdkError } from "@lxdcdk/core/manifest";

interface Failure {
  readonly code: string;
  readonly status?: number;
  readonly text?: RegExp;
  readonly mend?: string;
}

/** The servers give most failures only as text, which is read here and nowhere else. The first row that fits counts. */
const FAILURES = [
  // To tell what uses an ACL or a zone, the server reads every network, project and ACL, and one may have just gone.
  { code: "other-resource-deleted", status: 404, text: /Failed getting [\w ]+ usage|Failed to get network config for/ },
  { code: "no-endpoint", status: 404, text: /^not found$/i },
  { code: "not-found", status: 404 },
  { code: "etag-mismatch", status: 412 },
  // The server has saved the profile although some instances refused it, so a repeat would apply nothing.
  { code: "profile-partly-applied", text: /following instances/ },
  { code: "etag-mismatch", text: /ETag doesn't match/ },
  // An instance's update ends by listing its snapshots, which fails while one of them is being renamed or deleted.
  { code: "snapshot-changing", text: /Instance snapshot record (missing|count doesn't match)/ },
  { code: "busy", text: /is busy running|matching non-reusable operation|database is locked/ },
  // Incus answers some forbidden requests with a 500.
  {
    code: "forbidden",
    text: /certificate is restricted|^not authorized$|^User does not have permissions? for project /i,
    mend: "If this client is restricted to some projects, it cannot change the server, its pools, or what lives in another.",
  },
  { code: "forbidden", status: 403 },
  {
    code: "member-down",
    text: /Missing event connection|Server isn't ready yet|member is unavailable|Failed (to connect|connecting) to (cluster )?member|peer .* is down/i,
    mend: "A cluster member seems to be down, and `cluster list` shows which. Deploy again once it is back.",
  },
  {
    code: "same-project",
    text: /Project and target project are the same/,
    mend: "This server copies a volume between cluster members only within the default project. Incus 7 does so in any.",
  },
  {
    code: "too-large",
    text: /request body too large/,
    mend: "Incus 7 takes at most 1 MiB for all the keys and devices of a resource. Move large values to a GuestFile.",
  },
  {
    code: "record-name-taken",
    text: /UNIQUE constraint failed: networks_zones_records\.name/,
    mend: "This server takes no two records of one name, even in different zones. Later releases do.",
  },
  {
    code: "bad-secret-key",
    text: /Invalid secret key/,
    mend: "Incus 7 wants it to start with a letter or digit, even one that it picked itself. Declare such a secretKey.",
  },
  // The rest of this message comes from `ip`, and varies.
  { code: "interface-vanished", text: /bridge children interfaces/ },
  { code: "over-quota", text: /Reached maximum/i },
  { code: "already-running", text: /already running/ },
  // Incus fails like this between the end of an instance's processes and the end of its stop.
  { code: "instance-stopping", text: /^Invalid PID/ },
  { code: "no-buckets", text: /does not support buckets/ },
  { code: "mount-point", text: /resource busy/ },
  { code: "deadline", text: /context (deadline exceeded|canceled)/ },
  { code: "expired-or-unknown", text: /expired|no (matching|pending)|not found/i },
] as const satisfies readonly Failure[];

export type ServerErrorCode = (typeof FAILURES)[number]["code"];

/** The server answered, and its answer was a refusal or a failed operation. */
export class ServerError extends LxdcdkError {
  override readonly name: string = "ServerError";
  /** Absent: lxdcdk does not tell this failure from others. */
  readonly code: ServerErrorCode | undefined;
  /** The server's own words, less the password in any URL. */
  readonly reason: string;

  constructor(
    /** The HTTP status, or the operation's code. */
    readonly status: number,
    words: string,
    /** The status of the reply itself, which is 200 when an error is the result of a wait for an operation. */
    readonly httpStatus = status,
  ) {
    const reason = words.replace(/\/\/[^\s/:@]*:[^\s/]*@/g, "//");
    const known = FAILURES.find(
      (row: Failure) => (row.status ?? status) === status && (row.text?.test(reason) ?? true),
    );
    const mend = known && "mend" in known ? known.mend : undefined;
    // The server's words have no full stop to set them off from the advice.
    super({ message: `The server said: ${mend ? reason.replace(/\.?$/, ".") : reason}`, mend });
    this.code = known?.code;
    this.reason = reason;
  }
}

export function hasCode(error: unknown, ...codes: ServerErrorCode[]): boolean {
  return error instanceof ServerError && codes.some((code) => code === error.code);
}

/** Turns a failure with one of these codes into `undefined`. */
export function unlessCode<T>(request: Promise<T>, ...codes: ServerErrorCode[]): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  });
}

export function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  return unlessCode(request, "not-found", "no-endpoint");
}

/** There was no usable reply, so a write may or may not have happened. */
export class ConnectionError extends LxdcdkError {
  override readonly name: string = "ConnectionError";
}

export const UNKNOWN_RESULT = "The change may or may not have been made; the next plan will show.";

/** The code that Node gave an error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

import * as z from "zod/mini";
import { type Address, tagOf } from "./address.js";
import type { Body } from "./body.js";
import { MARKER_KEY, parseAs } from "./marker.js";

// A lease is a profile that no instance uses. Its name tells the stack and the run, and one key tells the holder.

export const LEASE_KEY = `${MARKER_KEY}.lease`;
export const LEASE_VERSION = 1;

/** The run that holds a lease. */
export interface Holder {
  readonly user: string;
  readonly host: string;
  readonly pid: number;
  /** Equal only where a process id means the same process. */
  readonly machine: string;
}

export interface LeaseRecord extends Holder {
  readonly v: typeof LEASE_VERSION;
  readonly stack: string;
  readonly home: string;
  /** When it was taken, by the server's clock. */
  readonly since: string;
  readonly renewed: string;
}

export interface Lease {
  readonly address: Address;
  /** Identifies the run. */
  readonly token: string;
  /** The record as it is stored. */
  readonly text: string;
  /** Absent: it is damaged, or of a later version. */
  readonly record?: LeaseRecord;
}

const [text, time] = [z.string(), z.iso.datetime()];
const recordSchema: z.ZodMiniType<LeaseRecord> = z.object({
  v: z.literal(LEASE_VERSION),
  stack: text,
  home: text,
  user: text,
  host: text,
  pid: z.int32().check(z.positive()),
  machine: text,
  since: time,
  renewed: time,
});

const LEASE_NAME = /^lxdcdk-lease-[\da-f]{12}-([\da-f]{12})$/;

/** How the names of a stack's leases start. A run's token follows. */
export function leasePrefix(stack: string, home: string): string {
  return `lxdcdk-lease-${tagOf(home, stack)}-`;
}

export function isLease({ kind, name }: Address): boolean {
  return kind === "profile" && LEASE_NAME.test(name);
}

export function leaseOf({ address, body }: { readonly address: Address; readonly body: Body }): Lease {
  const stored = body.config?.[LEASE_KEY] ?? "";
  const token = LEASE_NAME.exec(address.name)?.[1] ?? "";
  return { address, token, text: stored, record: parseAs(recordSchema, stored) };
}

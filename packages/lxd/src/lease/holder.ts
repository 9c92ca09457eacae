import { createHash } from "node:crypto";
import { readFile, readlink } from "node:fs/promises";
import { hostname } from "node:os";
import type { Holder, Lease } from "../model/lease.js";

// Who holds a lease, and whether that run is known to be over.

export async function thisHolder(): Promise<Holder> {
  const host = hostname();
  // Two containers can have one host name, and the same process ids. Only Linux has either of these files.
  const parts = await Promise.allSettled([
    readFile("/proc/sys/kernel/random/boot_id", "utf8"),
    readlink("/proc/self/ns/pid"),
  ]);
  const identity = [host, ...parts.map((part) => part.status === "fulfilled" && part.value)];
  const machine = createHash("sha256").update(JSON.stringify(identity)).digest("hex").slice(0, 16);
  const { USER, USERNAME } = process.env;
  return { user: USER || USERNAME || `uid ${process.getuid?.()}`, host, pid: process.pid, machine };
}

/** The runs of this process that ended without removing their leases, by token. */
export const abandoned = new Set<string>();

export function hasEnded({ token, record }: Lease, self: Holder): boolean {
  if (record?.machine !== self.machine) return false;
  if (record.pid === self.pid) return abandoned.has(token);
  try {
    // Signal 0 is not sent. It only tests whether the process exists.
    return !process.kill(record.pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

/** As in `ana on build-7 (process 4242), since 2030-01-02 10:04:05 UTC`. */
export function describeHolder({ record }: Lease): string {
  if (!record) return "a run whose lease cannot be read";
  return `${record.user} on ${record.host} (process ${record.pid}), since ${record.since.slice(0, 19).replace("T", " ")} UTC`;
}

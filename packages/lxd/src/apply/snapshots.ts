import { LxdcdkError } from "@lxdcdk/core/manifest";

/** What all the snapshots of one deploy have in common. */
export interface SnapshotSettings {
  readonly name: string;
  /** Absent: `snapshots.expiry` decides. */
  readonly expiresAt?: string;
}

export function snapshotSettings(now: number, expiry: string | undefined): SnapshotSettings {
  const name = `lxdcdk-${new Date().toISOString().replace(/[-:]/g, "").replace(/[T.]/g, "-").slice(0, -1)}`;
  return { name, expiresAt: expiry === undefined ? undefined : expiryFrom(now, expiry) };
}

const UNITS = { S: "Seconds", M: "Minutes", H: "Hours", d: "Date", w: "Date", m: "Month", y: "FullYear" } as const;

/** The time at which an expiry ends. It is written as the servers write `snapshots.expiry`. */
export function expiryFrom(now: number, expiry: string): string {
  const end = new Date(now);
  for (const part of expiry.trim().split(/\s+/)) {
    const [, digits, letter] = /^(\d{1,3})([SMHdwmy])$/.exec(part) ?? [];
    const unit = UNITS[letter as keyof typeof UNITS];
    if (!unit || Number(digits) === 0) {
      throw new LxdcdkError({
        message: `"${expiry}" is not an expiry.`,
        mend: "Give numbers from 1 to 999 with M for minutes, H for hours, d for days, w for weeks, m for months or y for years, as in 1w or '1d 12H'.",
      });
    }
    end[`setUTC${unit}`](end[`getUTC${unit}`]() + Number(digits) * (letter === "w" ? 7 : 1));
  }
  return end.toISOString();
}

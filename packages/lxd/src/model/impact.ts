import { keyMatcher } from "@lxdcdk/core/manifest";

/** What a change does to its resource. */
export type Action =
  | "create"
  | "update"
  | "rename"
  /** To another pool, project or cluster member. */
  | "move"
  /** Put back to a snapshot, or to the instance that a rebuild kept. */
  | "restore"
  /** Exported into a backup, and not changed. */
  | "export"
  /** Rebuilt, or deleted and made again. */
  | "replace"
  | "restart"
  | "adopt"
  /** Gone from the code, but kept on the server. */
  | "retain"
  | "release"
  | "delete";

/** What a change does to what is running, from harmless to worst. */
export const IMPACTS = ["none", "live", "interrupt", "next-boot", "restart", "data-loss"] as const;
export type Impact = (typeof IMPACTS)[number];

export interface Rating {
  readonly impact: Impact;
  readonly note?: string;
}

export function isWorse(impact: Impact, than: Impact): boolean {
  return IMPACTS.indexOf(impact) > IMPACTS.indexOf(than);
}

/** Whether a running instance notices the change at once. */
export function disturbs(impact: Impact): boolean {
  return impact !== "none" && impact !== "next-boot";
}

export function worstOf(ratings: Iterable<Rating>): Impact {
  let worst = 0;
  for (const { impact } of ratings) worst = Math.max(worst, IMPACTS.indexOf(impact));
  return IMPACTS[worst] ?? "none";
}

/** Rows of an impact, the keys that have it, and what the plan says of them. The first row that matches counts. */
export type ImpactTable = readonly (readonly [impact: Impact, keys: readonly string[], note?: string])[];

/** Looks keys up in a table. One that is not in it gets the `cautious` impact, and is called unknown. */
export function rater(table: ImpactTable, cautious: Impact): (key: string) => Rating {
  const rows = table.map(([impact, keys, note]) => ({ matches: keyMatcher(keys), rating: { impact, note } }));
  return (key) =>
    rows.find((row) => row.matches(key))?.rating ?? { impact: cautious, note: "unknown key, rated cautiously" };
}

import { keyMatcher } from "@lxdcdk/core/manifest";
import type { Impact, Rating } from "../model/impact.js";

/** Rows of an impact, the keys that have it, and what the plan says of them. The first row that matches counts. */
export type ImpactTable = readonly (readonly [impact: Impact, keys: readonly string[], note?: string])[];

/** Looks keys up in a table. One that is not in it gets the `cautious` impact, and is called unknown. */
export function rater(table: ImpactTable, cautious: Impact): (key: string) => Rating {
  const rows = table.map(([impact, keys, note]) => ({ matches: keyMatcher(keys), rating: { impact, note } }));
  return (key) =>
    rows.find((row) => row.matches(key))?.rating ?? { impact: cautious, note: "unknown key, rated cautiously" };
}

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

export function worstOf(ratings: Iterable<Rating>): Impact {
  let worst = 0;
  for (const { impact } of ratings) worst = Math.max(worst, IMPACTS.indexOf(impact));
  return IMPACTS[worst] ?? "none";
}

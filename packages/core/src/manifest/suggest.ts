import { distance } from "fastest-levenshtein";

/** "Did you mean …?", if one of the known words is close enough to be what was meant. */
export function didYouMean(word: string, known: Iterable<string>): string | undefined {
  const closest = closestTo(word, known);
  return closest === undefined ? undefined : `Did you mean "${closest}"?`;
}

/** The known word that is the fewest typing errors away, if it is at most two. */
export function closestTo(word: string, known: Iterable<string>): string | undefined {
  let best: string | undefined;
  let bestDistance = word.length < 4 ? 2 : 3;
  for (const candidate of known) {
    const [given, meant] = [word.toLowerCase(), candidate.toLowerCase()];
    const missing = meant.length - given.length;
    if (Math.abs(missing) > 3) continue;
    // A word that is cut short, as "home" for "homedir", is closer than one with two wrong letters.
    const isCutShort = given.length >= 4 && missing > 1 && meant.startsWith(given);
    const errors = isCutShort ? 1.5 : distance(given, meant);
    // Two letters that have changed places are one error.
    const isSwapped = errors === 2 && [...given].sort().join() === [...meant].sort().join();
    const score = isSwapped ? 1 : errors;
    if (score < bestDistance) [best, bestDistance] = [candidate, score];
  }
  return best;
}

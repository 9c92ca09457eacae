import picomatch from "picomatch";

export type Matcher = (text: string) => boolean;

/** Matches construct paths: `*` stays within one id, `**` crosses them. */
export function pathMatcher(globs: readonly string[] = []): Matcher {
  return matcher(globs, { dot: true, nonegate: true });
}

/** Matches keys, in which a slash is no separator. */
export function keyMatcher(globs: readonly string[] = []): Matcher {
  return matcher(globs, { dot: true, nonegate: true, bash: true });
}

/** A glob that matches this path and no other. */
export function literalGlob(path: string): string {
  return path.replace(/[\\*?[\]{}()!+@|^$"]/g, "\\$&");
}

// Most lists of globs are never used in a run, so each is compiled on first use.
function matcher(globs: readonly string[], options: picomatch.PicomatchOptions): Matcher {
  const literal = new Set(globs.map((glob) => glob.replace(/\\(.)/g, "$1")));
  const patterns = globs.filter((glob) => /[*?[{(]/.test(glob.replace(/\\./g, "")));
  let compiled: Matcher | undefined;
  return (text) => {
    if (literal.has(text)) return true;
    if (patterns.length === 0) return false;
    compiled ??= picomatch(patterns, options);
    return compiled(text);
  };
}

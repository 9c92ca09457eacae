import type { SecretToken } from "@lxdcdk/core/manifest";
import type { Marker } from "./marker.js";

/** Gives `undefined` for a secret that this machine does not have. */
export type SecretLookUp = (token: SecretToken) => string | undefined;

export function describeSecret({ from, name }: SecretToken): string {
  return from === "env" ? `the environment variable ${name}` : `the file ${name}`;
}

const HIDDEN = "(secret)";
/** A shorter secret also occurs inside harmless words, so it counts only where it stands alone. */
export const SHORTEST_DISTINCT = 6;
/** A shorter line of a secret, such as a closing brace, is too common to take out of other text. */
const SHORTEST_LINE = 8;
/** Values so common in a plan that a match does not reveal a secret. */
const COMMON = /^(true|false|\d{1,3}|-----[A-Z\d ]+-----)$/;

/** The secret values that one run knows of. They are hidden wherever they turn up. */
export class KnownSecrets {
  /** The longest first, so that no part of one is left when another is taken out. */
  #texts: readonly string[] = [];
  #matchers: readonly ((text: string) => boolean)[] = [];

  /** Adds these as they are, and as a message, a URL, a shell script or YAML would spell them. */
  add(values: readonly string[]): void {
    if (values.length === 0) return;
    const spellings = [...new Set(values)].flatMap(spellingsOf).filter((text) => text.trim());
    this.#texts = [...new Set([...this.#texts, ...spellings])].sort((one, other) => other.length - one.length);
    this.#matchers = this.#texts.filter((text) => !COMMON.test(text)).map(matcherOf);
  }

  areIn(value: unknown): boolean {
    if (this.#matchers.length === 0) return false;
    if (typeof value === "string") return this.#matchers.some((matches) => matches(value));
    return typeof value === "object" && value !== null && Object.values(value).some((item) => this.areIn(item));
  }

  redact(text: string): string {
    return this.#texts.reduce((rest, hidden) => rest.replaceAll(hidden, HIDDEN), text);
  }

  /** Guests can read a marker, so its baseline records only that such a key is there. */
  hideInMarker(marker: Marker): Marker {
    if (!this.areIn(marker.baseline)) return marker;
    const entries = Object.entries(marker.baseline ?? {}).map(([id, value]) => [id, this.areIn(value) ? null : value]);
    return { ...marker, baseline: Object.fromEntries(entries) };
  }
}

/** A secret, and each line of it that is long enough to tell from other text. */
export function withLines(secret: string): string[] {
  return [secret, ...secret.split(/\r?\n/).filter((line) => line.length >= SHORTEST_LINE)];
}

function spellingsOf(text: string): string[] {
  const inSingleQuotes = ["'\\''", "''"].map((quote) => text.replaceAll("'", quote));
  const bytes = Buffer.from(text);
  const encoded = [bytes.toString("base64"), encodeURIComponent(bytes.toString())];
  return [text, JSON.stringify(text).slice(1, -1), ...inSingleQuotes, ...encoded];
}

function matcherOf(secret: string): (text: string) => boolean {
  if (secret.length >= SHORTEST_DISTINCT) return (text) => text.includes(secret);
  const alone = new RegExp(`(?<![A-Za-z\\d])${secret.replace(/\W/g, "\\$&")}(?![A-Za-z\\d])`);
  return (text) => alone.test(text);
}

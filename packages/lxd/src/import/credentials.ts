import { type Fields, looksLikeCredential, pathOf } from "../model/fields.js";
import { SHORTEST_DISTINCT } from "../model/secret.js";

/** Names that only mention a credential, as `DB_PASSWORD_FILE` and `core.remote_token_expiry` do. */
const ABOUT_ONE =
  /(^|[._-])pub(lic)?[._-]?key|[._-](file|path|dir|url|uri|expiry|ttl|length|name|type|authentication)$/i;
/** Switches, YAML's block indicators, and public keys. */
const HARMLESS = /^((true|false|yes|no|on|off|none|null|random|[01]|[|>][+-]?)$|(ssh|ecdsa)-)/i;
/** A shell's variable or command substitution, which refers to a credential but is not one. */
const SUBSTITUTION = /^\$[{(A-Z_]/;

/** Patterns that are credentials under any key. */
const SHAPES = [
  /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[^-]*(?:-[^-]+)*?-----END [A-Z ]+-----/g,
  /(?<=:\/\/[^\s:/@]*:)[^\s/]+(?=@)/g,
  /\$(?:[156y]|2[aby])\$[\w$./=]{16,}/g,
  /\b(?:gh[opsur]_|github_pat_|glpat-|xox[abpr]-|tskey-|sk_live_|AKIA)[\w-]{16,}/g,
  /\beyJ[\w-]+\.[\w-]+\.[\w-]+/g,
  /(?<=\bBearer )[\w.~+/=-]{16,}/g,
  // The two ways in which first-boot data sets a user's password.
  /(?<=\becho ["']?[\w.-]+:)[^\s"']+(?=["']? *\| *(?:sudo )?chpasswd)/g,
  /(?=\S)(?<=^chpasswd:\s*\n(?:[ \t].*\n)*[ \t]+(?:- )?[\w.-]+:)\S+/gm,
];

/** `name: value`, `NAME=value` and `"name": "value"`. */
const ASSIGNMENT = /(?<![\w.-])(?<name>[\w.-]+)["']?(?:[ \t]*=[ \t]*|:[ \t]+|:(?="))/g;
const QUOTED = /^(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\n]|'')*')/;

/** Where a credential starts and ends in a text. */
export type Span = readonly [start: number, end: number];

/** The parts of a key's value that look like credentials, or repeat one of the `known` ones, in order. */
export function credentialsIn(key: string, value: string, known: readonly string[] = []): Span[] {
  // A shell's $(…) drops the last line break, so that stays in the code.
  if (isCredential(key, value)) return [[0, value.trimEnd().length]];
  const shaped = SHAPES.flatMap((shape) => [...value.matchAll(shape)])
    .filter(([text]) => !SUBSTITUTION.test(text))
    .map(({ 0: text, index }): Span => [index, index + text.length]);
  const assigned = [...value.matchAll(ASSIGNMENT)].flatMap((match) => assignedAt(value, match));
  return merged([...shaped, ...assigned, ...known.flatMap((text) => occurrences(text, value))]);
}

/** The credentials among these fields that are long enough to recognize under another key. */
export function credentialsAmong(fields: Fields): string[] {
  return [...fields]
    .flatMap(([id, value]) => {
      if (typeof value !== "string") return [];
      return credentialsIn(pathOf(id).at(-1) ?? "", value).map((span) => value.slice(...span));
    })
    .filter((text) => text.length >= SHORTEST_DISTINCT && !isWord(text));
}

/** A password such as "postgres" is also the name of a user, a path and a package. */
const isWord = (text: string): boolean => /^[a-z]+$/.test(text);

function occurrences(text: string, value: string): Span[] {
  const spans: Span[] = [];
  for (let at = value.indexOf(text); at >= 0; at = value.indexOf(text, at + text.length)) {
    spans.push([at, at + text.length]);
  }
  return spans;
}

function namesCredential(name: string): boolean {
  return (looksLikeCredential(name) || /[._-](key|pass|pwd|psk)$|authkey/i.test(name)) && !ABOUT_ONE.test(name);
}

function isCredential(name: string, value: string): boolean {
  return namesCredential(name) && value.trim() !== "" && !HARMLESS.test(value);
}

function assignedAt(text: string, { 0: label, index, groups: { name = "" } = {} }: RegExpExecArray): Span[] {
  if (!namesCredential(name)) return [];
  const start = index + label.length;
  const rest = text.slice(start);
  const inQuotes = QUOTED.exec(rest)?.[0].slice(1, -1);
  // YAML takes the rest of the line, and a shell one word.
  const bare = (label.includes("=") ? /^[^\s"']*/ : /^.*?(?=[ \t]+#|[ \t]*$)/m).exec(rest)?.[0];
  const value = inQuotes ?? bare ?? "";
  const from = inQuotes === undefined ? start : start + 1;
  return isCredential(name, value) && !SUBSTITUTION.test(value) ? [[from, from + value.length]] : [];
}

function merged(spans: readonly Span[]): Span[] {
  const result: [number, number][] = [];
  for (const [start, end] of spans.toSorted(([one], [other]) => one - other)) {
    const last = result.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else result.push([start, end]);
  }
  return result;
}

import type { Draft } from "../kinds/draft.js";
import { groupBy } from "../model/collections.js";
import { textAt } from "../model/fields.js";

/** Hands out each name once. One that is taken gets a number. */
export class Names {
  readonly #taken = new Set<string>();

  constructor(private readonly separator: string) {}

  claim(wish: string): string {
    let name = wish;
    for (let number = 2; this.#taken.has(name); number++) name = `${wish}${this.separator}${number}`;
    this.#taken.add(name);
    return name;
  }
}

export function wordsIn(text: string): string[] {
  const unaccented = text.normalize("NFKD").replace(/\p{M}/gu, "");
  return unaccented.toLowerCase().match(/[a-z\d]+/g) ?? [];
}

/** What people call it. A certificate has a name, but its address is its fingerprint. */
export function nameOf({ live, address }: Draft): string {
  return textAt(live?.fields, "name") ?? address.name;
}

/** The last word of its kind's noun: "pool", "profile". */
function shortNoun({ kind, before }: Draft): string {
  return wordsIn(kind.noun(before)).at(-1) ?? "";
}

/** A construct id for each: its name, with as much of its place and kind as tells it from its namesakes. */
export function idsOf(drafts: readonly Draft[], home: string): Map<Draft, string> {
  const plain = (draft: Draft): string => [draft.address.parent ?? [], nameOf(draft)].flat().join("-");
  const namesakes = groupBy(drafts, plain);
  const wishOf = (draft: Draft): string => {
    const others = namesakes.get(plain(draft)) ?? [];
    const where = (part: "project" | "pool" | "member"): string | undefined =>
      others.some(({ kind, address }) => kind === draft.kind && address[part] !== draft.address[part])
        ? draft.address[part]
        : undefined;
    // An instance keeps the short id, since its path is the one that people type.
    const needsNoun = draft.kind.name !== "instance" && others.some(({ kind }) => kind !== draft.kind);
    const project = draft.address.project !== home && where("project");
    const parts = [project, where("pool"), plain(draft), where("member"), needsNoun && shortNoun(draft)];
    // A path is also a glob on the command line.
    return (
      parts
        .filter(Boolean)
        .join("-")
        .match(/[\p{L}\p{M}\p{N}_.]+/gu)
        ?.join("-") ?? shortNoun(draft)
    );
  };
  const names = new Names("-");
  return new Map(drafts.map((draft) => [draft, names.claim(wishOf(draft))]));
}

/** As in `dataVolume`. The noun also keeps it from being a reserved word. */
export function variableFor(draft: Draft, id: string): string {
  const noun = shortNoun(draft);
  const words = wordsIn(id);
  if (/^\d/.test(words[0] ?? "")) words.unshift(noun);
  else if (!words.includes(noun)) words.push(noun);
  return words.map((word, index) => (index === 0 ? word : word.charAt(0).toUpperCase() + word.slice(1))).join("");
}

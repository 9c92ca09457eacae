import { groupBy } from "../model/collections.js";
import { textAt } from "../model/fields.js";
import type { Resource } from "../provider/resource.js";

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
export function nameOf({ live, address }: Resource): string {
  return textAt(live?.fields, "name") ?? address.name;
}

/** The last word of its kind's noun: "pool", "profile". */
function shortNoun({ kind, before }: Resource): string {
  return wordsIn(kind.noun(before)).at(-1) ?? "";
}

/** A construct id for each: its name, with as much of its place and kind as tells it from its namesakes. */
export function idsOf(resources: readonly Resource[], home: string): Map<Resource, string> {
  const plain = (resource: Resource): string => [resource.address.parent ?? [], nameOf(resource)].flat().join("-");
  const namesakes = groupBy(resources, plain);
  const wishOf = (resource: Resource): string => {
    const others = namesakes.get(plain(resource)) ?? [];
    const where = (part: "project" | "pool" | "member"): string | undefined =>
      others.some(({ kind, address }) => kind === resource.kind && address[part] !== resource.address[part])
        ? resource.address[part]
        : undefined;
    // An instance keeps the short id, since its path is the one that people type.
    const needsNoun = resource.kind.name !== "instance" && others.some(({ kind }) => kind !== resource.kind);
    const project = resource.address.project !== home && where("project");
    const parts = [project, where("pool"), plain(resource), where("member"), needsNoun && shortNoun(resource)];
    // A path is also a glob on the command line.
    return (
      parts
        .filter(Boolean)
        .join("-")
        .match(/[\p{L}\p{M}\p{N}_.]+/gu)
        ?.join("-") ?? shortNoun(resource)
    );
  };
  const names = new Names("-");
  return new Map(resources.map((resource) => [resource, names.claim(wishOf(resource))]));
}

/** As in `dataVolume`. The noun also keeps it from being a reserved word. */
export function variableFor(resource: Resource, id: string): string {
  const noun = shortNoun(resource);
  const words = wordsIn(id);
  if (/^\d/.test(words[0] ?? "")) words.unshift(noun);
  else if (!words.includes(noun)) words.push(noun);
  return words.map((word, index) => (index === 0 ? word : word.charAt(0).toUpperCase() + word.slice(1))).join("");
}

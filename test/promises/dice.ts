import { createHash } from "node:crypto";

/** Choices that depend on nothing but a seed. */
export class Dice {
  #throws = 0;

  constructor(private readonly seed: number) {}

  below(limit: number): number {
    return (
      createHash("sha256")
        .update(`${this.seed} ${this.#throws++}`)
        .digest()
        .readUInt32BE() % limit
    );
  }

  chance(percent: number): boolean {
    return this.below(100) < percent;
  }

  pick<Item>(items: readonly [Item, ...Item[]]): Item;
  pick<Item>(items: readonly Item[]): Item | undefined;
  pick<Item>(items: readonly Item[]): Item | undefined {
    return items[this.below(items.length || 1)];
  }

  weighted<Item>(entries: readonly (readonly [weight: number, item: Item])[]): Item {
    return this.pick(entries.flatMap(([weight, item]) => Array<Item>(weight).fill(item)))!;
  }
}

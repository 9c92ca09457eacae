export function append<Key, Item>(groups: Map<Key, Item[]>, key: Key, item: Item): void {
  const group = groups.get(key);
  if (group) group.push(item);
  else groups.set(key, [item]);
}

export function groupBy<Key, Item>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) append(groups, keyOf(item), item);
  return groups;
}

/** For each item that a map lists, the keys under which it is listed. */
export function inverted<Key, Item>(groups: Iterable<readonly [Key, Iterable<Item>]>): Map<Item, Key[]> {
  const keys = new Map<Item, Key[]>();
  for (const [key, items] of groups) for (const item of items) append(keys, item, key);
  return keys;
}

/** The items given, and all that can be reached from them. */
export function closureOf<Item>(start: Iterable<Item>, next: (item: Item) => Iterable<Item>): Set<Item> {
  const reached = new Set(start);
  for (const item of reached) for (const other of next(item)) reached.add(other);
  return reached;
}

/**
 * `{ ...one, ...other }`, for code that runs for every resource. If `other` adds a key, V8 gives each result of that
 * spread a hidden class of its own, which slows down all code that reads it.
 */
export function merged<One extends object, Other extends object>(one: One, other: Other): One & Other {
  return Object.assign({}, one, other);
}

/** Caches a function's result for each object. */
export function oncePer<Key extends object, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new WeakMap<Key, Result>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as Result;
  };
}

let collator: Intl.Collator | undefined;

/** Puts "web2" before "web10". The collator is made on first use, since that takes a while. */
export function compareNaturally(one: string, other: string): number {
  collator ??= new Intl.Collator("en", { numeric: true });
  return collator.compare(one, other);
}

/** Puts 6.9 before 6.16, without the time that the collator takes to make. A missing part counts as 0. */
export function compareVersions(one: string, other: string): number {
  const [ones = [], others = []] = [one, other].map((version) => version.match(/\d+/g)?.map(Number));
  const differences = [0, 1, 2].map((index) => (ones[index] ?? 0) - (others[index] ?? 0));
  return differences.find((difference) => difference !== 0) ?? 0;
}

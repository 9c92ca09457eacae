import { Profile, Volume } from "@lxdcdk/core";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { type Address, keyOf } from "../src/model/address.js";
import { formatMarker, MARKER_KEY, MARKER_LIMIT, type Marker, ownMarker, parseMarker } from "../src/model/marker.js";
import { markerWrite } from "../src/provider/writes.js";
import { outcomeOf, planOver, resourceAt, SEEDED } from "./planning.js";

const text = fc.string({ unit: "binary", maxLength: 8 });
const word = fc.constantFrom("a", "b", "A", "a b", "ü", "a/b");
const fieldId = text.map((key) => `config ${key}`);
const json = fc.jsonValue({ maxDepth: 3 }).map((value) => JSON.parse(JSON.stringify(value)));
const byField = <Item>(item: fc.Arbitrary<Item>) => fc.dictionary(fieldId, item, { maxKeys: 4 });
const yes = fc.constant(true as const);

const address: fc.Arbitrary<Address> = fc.record(
  { kind: word, project: word, pool: word, name: word },
  { requiredKeys: ["kind", "name"] },
);
const marker: fc.Arbitrary<Marker> = fc.record(
  {
    ...{ v: fc.constant(1 as const), stack: text, home: text, path: text, at: address, declared: byField(text) },
    ...{ baseline: byField(json), image: text, retained: yes, awaitingRestart: byField(text) },
    running: fc.constantFrom(true, false, "unmanaged" as const),
    lifecycle: fc.record({ protect: yes, ignoreChanges: fc.array(word, { minLength: 1 }) }, { requiredKeys: [] }),
    dependsOn: fc.array(text),
    unfinished: fc.record({ create: yes, movingTo: address, propagate: byField(json) }, { requiredKeys: [] }),
  },
  { requiredKeys: ["v", "stack", "home", "path", "at", "declared"] },
);

const PLAIN: Marker = { v: 1, stack: "s", home: "default", path: "s/a", at: { kind: "a", name: "a" }, declared: {} };

describe("a marker", () => {
  it("reads back as it was written, and is written alike whatever the order of its keys", () => {
    const check = (original: Marker) => {
      const written = formatMarker(original);
      expect(parseMarker(written)).toEqual(original);
      expect(formatMarker(Object.fromEntries(Object.entries(original).reverse()) as Marker)).toBe(written);
    };
    fc.assert(fc.property(marker, check), SEEDED);
  });

  it("is not found in other text, nor in one that is cut off", () => {
    const cutOff = fc.tuple(marker.map(formatMarker), fc.nat()).map(([whole, at]) => whole.slice(0, at % whole.length));
    const check = (garbage: string) => void expect(parseMarker(garbage)).toBeUndefined();
    fc.assert(fc.property(fc.oneof(text, fc.json(), cutOff), check), SEEDED);
  });

  it("is not believed with a part of another type", () => {
    const check = (original: Marker, index: number) => {
      const keys = Object.keys(original);
      expect(parseMarker(JSON.stringify({ ...original, [keys[index % keys.length]!]: 0.5 }))).toBeUndefined();
    };
    fc.assert(fc.property(marker, fc.nat(), check), SEEDED);
  });

  it("is read without the keys that this version does not know", () => {
    const parts = {
      ...{ at: PLAIN.at, check: { command: ["true"] }, commands: { read: { command: ["true"] } } },
      ...{ result: { output: "", exitCode: 0 }, unfinished: { run: true }, kept: { as: "a", from: "b", fields: {} } },
    };
    const known = { ...PLAIN, ...parts };
    const additions = [{ later: 1 }, ...Object.entries(parts).map(([key, part]) => ({ [key]: { ...part, later: 1 } }))];
    for (const more of additions) expect(parseMarker(JSON.stringify({ ...known, ...more }))).toStrictEqual(known);
  });

  it("counts only at its own address, or at the one that it is moving to", () => {
    const check = (original: Marker, place: Address) => {
      const own = [original.at, original.unfinished?.movingTo].flatMap((at) => at ?? []);
      for (const at of [...own, place]) {
        expect(ownMarker(formatMarker(original), at) !== undefined).toBe(own.map(keyOf).includes(keyOf(at)));
      }
    };
    fc.assert(fc.property(marker, address, check), SEEDED);
  });

  it("can be read at every size at which it can be written, and at no larger one", () => {
    const sized = (size: number) => ({
      ...PLAIN,
      image: "x".repeat(size - formatMarker({ ...PLAIN, image: "" }).length),
    });
    expect(parseMarker(markerWrite(MARKER_KEY, sized(MARKER_LIMIT)).after as string)).toEqual(sized(MARKER_LIMIT));
    expect(() => markerWrite(MARKER_KEY, sized(MARKER_LIMIT + 1))).toThrow("larger than 256 KiB");
    expect(parseMarker(formatMarker(sized(MARKER_LIMIT + 1)))).toBeUndefined();
  });

  it("that would be too large fails the plan", () => {
    const config = Object.fromEntries(Array.from({ length: 10_000 }, (_, index) => [`user.key-${index}`, "1"]));
    expect(() => planOver([], (stack) => new Profile(stack, "big", { config }))).toThrow("would not fit in 256 KiB");
  });

  it("is not believed when it is nested too deep to be written again", () => {
    const nested = (depth: number) =>
      formatMarker({ ...PLAIN, baseline: { a: "?" } }).replace('"?"', "[".repeat(depth) + "]".repeat(depth));
    expect(parseMarker(nested(100))).toBeDefined();
    expect(parseMarker(nested(100_000))).toBeUndefined();
  });
});

describe("a marker of a newer version", () => {
  const newer = (stack: string) => JSON.stringify({ v: 2, stack, home: "default", guarded: "in a new way" });
  const profile = (name: string, config: Record<string, string>) =>
    resourceAt({ kind: "profile", project: "default", name }, { config });
  const deployed = outcomeOf(planOver([], (stack) => new Volume(stack, "data", { pool: "default" })));

  it.each([undefined, "destroy-retained", "release"] as const)("stops every plan of its stack: %s", (removal) => {
    for (const key of [MARKER_KEY, `${MARKER_KEY}.0123`]) {
      expect(() => planOver([...deployed, profile("base", { [key]: newer("s") })], () => {}, { removal })).toThrow(
        'Stack "s" was deployed by a newer lxdcdk, whose markers have version 2. Upgrade lxdcdk.',
      );
    }
  });

  it.each(["base", "default"])("keeps another stack from taking over the profile %s", (name) => {
    expect(() =>
      planOver([profile(name, { [MARKER_KEY]: newer("other") })], (stack) => new Profile(stack, name)),
    ).toThrow(`s/${name}: The profile "${name}" was marked by a newer lxdcdk`);
  });

  it("is no obstacle to a stack that leaves its resource alone", () => {
    const { plan } = planOver(
      [profile("base", { [MARKER_KEY]: newer("other") })],
      (stack) => new Profile(stack, "own"),
    );
    expect(plan.changes.map(({ action, name }) => `${action} ${name}`)).toEqual(["create own"]);
  });
});

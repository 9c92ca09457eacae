import { Profile, type Stack, StoragePool, Volume, type VolumeProps } from "@lxdcdk/core";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { flatten } from "../src/model/fields.js";
import type { Live } from "../src/model/live.js";
import { outcomeOf, planOver, resourceAt, SEEDED, stored } from "./planning.js";

type Keys = Record<string, string>;

const KEYS = ["user.a", "snapshots.expiry", "snapshots.pattern"];
const value = fc.constantFrom("1d", "2d", "3d");
const keysOf = (...names: string[]) => fc.dictionary(fc.constantFrom(...names), value, { noNullPrototype: true });

const history = fc.record({
  /** What the code said at the last deploy, and what it says now. */
  earlier: keysOf(...KEYS),
  declared: keysOf(...KEYS),
  /** What the server filled in then, and what the pool hands down now. */
  filledIn: keysOf(...KEYS),
  poolDefaults: keysOf("snapshots.expiry", "snapshots.pattern"),
  byHand: keysOf(...KEYS, "volatile.uuid"),
  ignoreChanges: fc.subarray(KEYS, { maxLength: 1 }),
  drift: fc.constantFrom("keep" as const, "revert" as const),
});
type History = typeof history extends fc.Arbitrary<infer Item> ? Item : never;

const app = (props: Partial<VolumeProps>, poolDefaults: Keys) => (stack: Stack) => {
  const config = Object.fromEntries(Object.entries(poolDefaults).map(([key, it]) => [`volume.${key}`, it]));
  new Volume(stack, "data", { pool: new StoragePool(stack, "pool", { driver: "dir", config }), ...props });
};
const volumeIn = (resources: readonly Live[]): Live => resources.find(({ address }) => address.kind === "volume")!;
const configOf = ({ body }: Live): Keys => {
  const { "user.lxdcdk": _, ...config } = body.config ?? {};
  return config;
};

function replay({ earlier, declared, filledIn, poolDefaults, byHand, ignoreChanges, drift }: History) {
  const first = outcomeOf(planOver([], app({ config: earlier }, poolDefaults)));
  const { address, marker } = volumeIn(first);
  const inherited = Object.fromEntries(Object.entries(filledIn).filter(([key]) => !(key in earlier)));
  const actual = { ...inherited, ...earlier, ...byHand };
  const baseline = Object.fromEntries(flatten({ config: inherited })) as Keys;
  const fields = new Map([...volumeIn(first).fields, ...flatten({ config: actual })]);
  const resources = [
    ...first.filter((it) => it.address !== address),
    stored(address, fields, { ...marker!, baseline }),
  ];
  const define = app({ config: declared, ignoreChanges, drift }, poolDefaults);
  return { actual, inherited, define, planned: planOver(resources, define) };
}

describe("masking", () => {
  it("gives each key the value that the first fitting rule says", () => {
    const check = (given: History) => {
      const { actual, inherited, planned } = replay(given);
      const expected = (key: string): string | undefined => {
        if (given.ignoreChanges.includes(key)) return actual[key];
        if (key in given.declared) return given.declared[key];
        if (key in given.earlier) return given.poolDefaults[key];
        const isMasked = key.startsWith("volatile.") || actual[key] === given.poolDefaults[key];
        return isMasked || given.drift === "keep" ? actual[key] : inherited[key];
      };
      const all = [...KEYS, "volatile.uuid"].map((key) => [key, expected(key)]);
      expect(configOf(volumeIn(outcomeOf(planned)))).toEqual(Object.fromEntries(all));
    };
    fc.assert(fc.property(history, check), SEEDED);
  });

  it("leaves nothing for a second plan", () => {
    const check = (given: History) => {
      const { planned, define } = replay(given);
      expect(planOver(outcomeOf(planned), define).plan.changes).toEqual([]);
    };
    fc.assert(fc.property(history, check), SEEDED);
  });

  it("calls a change drift exactly where the code is as it was", () => {
    const check = (given: History) => {
      for (const { path, cause } of replay(given).planned.plan.changes.flatMap(({ fields }) => fields)) {
        const [earlier, declared, filledIn] = [given.earlier, given.declared, given.filledIn].map((it) => it[path[1]!]);
        // Spelling out the value that a key had by default does not change what the code means.
        const isSpelledOut = earlier === undefined && declared === (filledIn ?? "");
        expect(cause).toBe(earlier === declared || isSpelledOut ? "drift" : "code");
      }
    };
    fc.assert(fc.property(history, check), SEEDED);
  });

  it("gives a default profile back what it had, through any versions of the code", () => {
    const nic = keysOf("user.a", "user.b").map((keys) => ({ type: "nic", nictype: "p2p", ...keys }));
    const devices = fc.dictionary(fc.constantFrom("eth0", "eth1"), nic, { noNullPrototype: true });
    const settings = fc.record({ config: keysOf("user.a", "user.b", "user.c"), devices });
    const check = (original: { config: Keys }, versions: object[]) => {
      const untouched = resourceAt({ kind: "profile", project: "default", name: "default" }, original);
      let resources = [untouched];
      for (const props of versions) {
        resources = outcomeOf(planOver(resources, (stack) => new Profile(stack, "default", props)));
      }
      const [released] = outcomeOf(planOver(resources, () => {}));
      expect([released?.fields, released?.marker]).toEqual([untouched.fields, undefined]);
    };
    fc.assert(fc.property(settings, fc.array(settings, { minLength: 1, maxLength: 4 }), check), SEEDED);
  });
});

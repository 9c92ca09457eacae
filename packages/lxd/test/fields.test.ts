import { sortKeys } from "@lxdcdk/core/manifest";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { Body } from "../src/model/body.js";
import {
  configField,
  deviceField,
  flatten,
  idOf,
  pathOf,
  sameData,
  sameValue,
  unflatten,
} from "../src/model/fields.js";
import { rewritten } from "../src/provider/writes.js";
import { SEEDED } from "./planning.js";

const awkward = ["__proto__", "constructor", "config", "devices", "type"];
const key = fc.oneof(fc.constantFrom(...awkward, "a b", " a", "a "), fc.string({ unit: "binary", minLength: 1 }));
const deviceName = fc.constantFrom(...awkward, "eth0", "a.b", "ü");
const value = fc.string({ minLength: 1 });
const keys = fc.dictionary(key, value, { minKeys: 1, maxKeys: 4 });
const body = fc.record({
  description: value,
  profiles: fc.array(value),
  config: keys,
  devices: fc.dictionary(deviceName, keys, { minKeys: 1, maxKeys: 3 }),
});
const asSent = (data: unknown) => JSON.parse(JSON.stringify(data));

describe("fields", () => {
  it("give back the body that they were made from", () => {
    const check = (original: Body) => void expect(asSent(unflatten(flatten(original)))).toEqual(asSent(original));
    fc.assert(fc.property(body, check), SEEDED);
  });

  it("have ids from which their paths can be told", () => {
    const path = fc.oneof(fc.tuple(fc.constant("config"), key), fc.tuple(fc.constant("devices"), deviceName, key));
    const check = (original: string[]) => void expect(pathOf(idOf(original))).toEqual(original);
    fc.assert(fc.property(path, check), SEEDED);
  });

  it("are alike when they are empty in different ways, and differ in the order of a list", () => {
    for (const empty of ["", null, false, []]) expect(sameValue(empty, undefined)).toBe(true);
    for (const set of ["false", "0", " ", [""]]) expect(sameValue(set, undefined)).toBe(false);
    expect(sameValue(["a", "b"], ["b", "a"])).toBe(false);
  });
});

describe("two pieces of data", () => {
  it("are the same exactly if their JSON is, in whatever order their keys are", () => {
    const { data } = fc.letrec((tie) => ({
      data: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom("1", 1, null),
        fc.array(tie("data"), { maxLength: 2 }),
        fc.dictionary(
          fc.constantFrom("0", "a", "constructor", "__proto__"),
          fc.option(tie("data"), { nil: undefined, freq: 2 }),
          { maxKeys: 2 },
        ),
      ),
    }));
    const textOf = (it: unknown) => JSON.stringify(sortKeys(it));
    const check = (one: unknown, other: unknown) => {
      expect(sameData(one, other)).toBe(textOf(one) === textOf(other));
      expect(sameData(one, JSON.parse(textOf(one)))).toBe(true);
    };
    fc.assert(fc.property(data, data, check), { ...SEEDED, numRuns: 5000 });
  });
});

describe("a rewritten body", () => {
  it("differs in the written field alone, and is not needed twice", () => {
    const id = fc.oneof(
      key.map(configField),
      fc.tuple(deviceName, key).map(([name, it]) => deviceField(name, it)),
    );
    const check = (original: Body, written: string, after: string | undefined) => {
      const result = asSent(rewritten(original, [{ id: written, after }]) ?? original);
      const expected = flatten(original);
      if (after === undefined) expected.delete(written);
      else expected.set(written, after);
      expect(flatten(result)).toEqual(expected);
      expect(rewritten(result, [{ id: written, after }])).toBeUndefined();
    };
    fc.assert(fc.property(body, id, fc.option(value, { nil: undefined }), check), SEEDED);
  });

  it("says so when its last device has gone", () => {
    const result = rewritten({ devices: { a: { type: "none" } } }, [{ id: "devices a type" }]);
    expect(result?.devices).toEqual({});
  });
});

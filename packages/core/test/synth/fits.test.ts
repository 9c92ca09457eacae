import fc from "fast-check";
import { expect, test } from "vitest";
import { Container, GuestFile, Network, Output, Secret } from "../../src/index.js";
import { fits, manifestSchema } from "../../src/manifest/index.js";
import { manifestOf, SEEDED } from "./support.js";

const manifest = manifestOf((stack) => {
  const network = new Network(stack, "lan");
  const web = new Container(stack, "web", {
    ...{ image: "busybox", protect: true, ignoreChanges: ["user.*"], stopTimeout: 5, waitFor: { ipv4: true } },
    ...{ nics: { eth0: { network } }, config: { "user.key": Secret.fromEnv("KEY") } },
  });
  new GuestFile(web, "motd", { path: "/motd", content: `in ${network.ipv4Cidr}` });
  new Output(stack, "address", { value: web.ipv4Address });
});

/** Each object and list in some data. */
function containersIn(data: any): any[] {
  return typeof data === "object" && data !== null ? [data, ...Object.values(data).flatMap(containersIn)] : [];
}

test("a manifest fits its schema, and a damaged one only if zod takes it too", () => {
  expect(fits(manifestSchema, manifest)).toBe(true);
  const verdicts = new Set<boolean>();
  const check = (where: number, which: number, value: unknown) => {
    const damaged = structuredClone(manifest);
    const containers = containersIn(damaged);
    const container = containers[where % containers.length];
    const keys = [...Object.keys(container), ...(Array.isArray(container) ? [] : ["other", "constructor"])];
    const key = keys[which % keys.length] ?? 0;
    if (value === "delete") delete container[key];
    else container[key] = value;
    verdicts.add(fits(manifestSchema, damaged));
    expect(fits(manifestSchema, damaged)).toBe(manifestSchema.safeParse(damaged).success);
  };
  const values = fc.constantFrom<unknown>("delete", undefined, null, "", "text", 0, 1, true, false, [], [""], {});
  fc.assert(fc.property(fc.nat(), fc.nat(), values, check), { ...SEEDED, numRuns: 3000 });
  expect(verdicts.size).toBe(2);
});

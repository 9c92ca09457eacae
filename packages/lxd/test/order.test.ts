import { Container, GuestFile, Profile, type Stack, Volume } from "@lxdcdk/core";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { runTasks } from "../src/apply/schedule.js";
import type { Program } from "../src/plan/planner.js";
import { type Define, outcomeOf, planOver, SEEDED } from "./planning.js";

/** For each profile, the earlier ones that it depends on. */
type Graph = readonly (readonly number[])[];

const graph = fc
  .array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 12 })
  .map((lists): Graph => lists.map((list, index) => (index === 0 ? [] : list.map((other) => other % index))));

// Named against the order of work, so that sorting by name cannot pass for it.
const nameOf = (index: number): string => `p${99_999 - index}`;
const profiles = (needs: Graph) => (stack: Stack) => {
  const made: Profile[] = [];
  for (const [index, earlier] of needs.entries()) {
    made.push(new Profile(stack, nameOf(index)));
    made[index]!.node.addDependency(...earlier.map((other) => made[other]!));
  }
};

/** Runs the tasks, each for some turns of the event loop, and notes when each began and ended. */
async function run({ tasks }: Program, { failing = "", concurrency = 16 } = {}) {
  const spans = new Map<string, { start: number; end: number }>();
  const skipped: string[] = [];
  let [clock, busy, busiest] = [0, 0, 0];
  await runTasks(tasks, {
    concurrency,
    async run({ resource: { address } }) {
      const start = clock++;
      busiest = Math.max(busiest, ++busy);
      for (let turn = start % 3; turn >= 0; turn--) await new Promise(setImmediate);
      busy--;
      spans.set(address.name, { start, end: clock++ });
      return address.name !== failing;
    },
    skip: ({ resource }) => skipped.push(resource.address.name),
  });
  const precedes = (one: string, other: string): boolean => spans.get(one)!.end < spans.get(other)!.start;
  return { spans, skipped, busiest, precedes };
}

async function expectOrderedBothWays(needs: Graph, concurrency: number): Promise<void> {
  const creation = planOver([], profiles(needs));
  const up = await run(creation, { concurrency });
  const down = await run(
    planOver(outcomeOf(creation), () => {}),
    { concurrency },
  );
  const edges = needs.flatMap((earlier, index) => earlier.map((other) => [nameOf(other), nameOf(index)] as const));
  expect([up.spans.size, down.spans.size]).toEqual([needs.length, needs.length]);
  expect(edges.filter(([first, second]) => !up.precedes(first, second) || !down.precedes(second, first))).toEqual([]);
  expect(Math.max(up.busiest, down.busiest)).toBeLessThanOrEqual(concurrency);
}

describe("the order of work", () => {
  it("makes each resource after what it needs, and deletes it before", () =>
    fc.assert(fc.asyncProperty(graph, fc.integer({ min: 1, max: 4 }), expectOrderedBothWays), SEEDED));

  it.each([
    ["chain", [1]],
    ["run of diamonds", [1, 2]],
  ])("holds along a %s of ten thousand", (_shape, distances) => {
    const before = (index: number) => distances.map((distance) => index - distance).filter((other) => other >= 0);
    return expectOrderedBothWays(
      Array.from({ length: 10_000 }, (_, index) => before(index)),
      16,
    );
  });

  it("skips what depends on a failure, and nothing else", () => {
    const check = async (needs: Graph, choice: number) => {
      const failing = choice % needs.length;
      const held = new Set([failing]);
      for (const [index, earlier] of needs.entries()) if (earlier.some((other) => held.has(other))) held.add(index);
      const { skipped, spans } = await run(planOver([], profiles(needs)), { failing: nameOf(failing) });
      expect(skipped.sort()).toEqual([...held].slice(1).map(nameOf).sort());
      expect(spans.size).toBe(needs.length - skipped.length);
    };
    return fc.assert(fc.asyncProperty(graph, fc.nat(), check), SEEDED);
  });

  it("moves an instance to a new profile after that is made, and before the old one goes", async () => {
    const using =
      (name: string): Define =>
      (stack) =>
        new Container(stack, "web", { profiles: [new Profile(stack, name)], rootDisk: { pool: "default" } });
    const { precedes } = await run(planOver(outcomeOf(planOver([], using("old"))), using("new")));
    expect([precedes("new", "web"), precedes("web", "old")]).toEqual([true, true]);
  });

  it("keeps the markers of a retained instance's files apart from a change to its profile", async () => {
    const version = (processes: number, hasInstance: boolean) => (stack: Stack) => {
      const base = new Profile(stack, "base", { rootDisk: { pool: "default" }, limits: { processes } });
      const web = hasInstance && new Container(stack, "web", { profiles: [base], removalPolicy: "retain" });
      if (web) new GuestFile(web, "motd", { path: "/motd", content: "hello" });
    };
    const program = planOver(outcomeOf(planOver([], version(1, true))), version(2, false));
    const { precedes } = await run(program);
    expect(precedes("/motd", "base") || precedes("base", "/motd")).toBe(true);
  });

  it("deletes a volume only after the restart that takes it from an instance which had it through a profile", () => {
    const mounting = (name: string) => (stack: Stack) => {
      const volume = new Volume(stack, name, { pool: "default", removalPolicy: "delete" });
      const base = new Profile(stack, "base", {
        rootDisk: { pool: "default" },
        mounts: { data: { volume, path: "/a" } },
      });
      new Container(stack, "web", { image: "busybox", profiles: [base] });
    };
    const running = outcomeOf(planOver([], mounting("old"))).map((it) => ({
      ...it,
      body: { ...it.body, status: "Running" },
    }));
    const { tasks } = planOver(running, mounting("new"));
    const removal = tasks.find(({ resource }) => resource.action === "delete");
    expect(removal?.after.map(({ action, address }) => `${action} ${address.name}`)).toEqual([
      "update base",
      "restart web",
    ]);
  });
});

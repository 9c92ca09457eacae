import { Container, GuestFile, Profile, Secret } from "@lxdcdk/core";
import { describe, expect, test } from "vitest";
import type { PathContents } from "../src/kinds/guest/reading.js";
import type { Live, RunQuery } from "../src/model/live.js";
import type { Program } from "../src/plan/planner.js";
import { parseSavedPlan, refuseIfOutdated, savedPlanOf } from "../src/plan/saved.js";
import { type Define, manifestOf, outcomeOf, planOver } from "./planning.js";

const OUTDATED = "It has changed since the plan was saved.";

const save = (program: Program, define: Define) =>
  parseSavedPlan(JSON.stringify(savedPlanOf(program, manifestOf(define))));

describe("a saved plan that would lift a protection", () => {
  const profile =
    (description: string, protect: boolean): Define =>
    (stack) =>
      new Profile(stack, "base", { description, protect });
  const edited = profile("new", false);
  const over = (protect: boolean) => planOver(outcomeOf(planOver([], profile("old", protect))), edited);

  test("is refused if the protection came after it was saved", () => {
    expect(() => refuseIfOutdated(save(over(false), edited), over(true))).toThrow(OUTDATED);
  });

  test("applies if it said so", () => {
    expect(() => refuseIfOutdated(save(over(true), edited), over(true))).not.toThrow();
  });

  test("applies if an earlier release saved it", () => {
    expect(() => refuseIfOutdated({ ...save(over(true), edited), risky: undefined }, over(true))).not.toThrow();
  });
});

describe("a saved plan for a file whose content it cannot show", () => {
  const WRITTEN_AT = 1000;
  const app =
    (path: string | undefined): Define =>
    (stack) => {
      const db = new Container(stack, "db", {
        image: "debian",
        rootDisk: { pool: "default" },
        mounts: { data: { volume: "data", pool: "default", path: "/data" } },
      });
      if (path) new GuestFile(db, "key", { path, content: Secret.fromEnv("KEY") });
    };
  const secrets = () => "the-new-secret";

  /** Plans over a deployed file at `path`, which was last modified at this time. */
  function planWith(path: string, define: Define, modified: number): Program {
    const resources = outcomeOf(planOver([], app(path), { secrets })).map(
      ({ marker, body, ...live }): Live => ({
        ...live,
        body: { ...body, status: "Running" },
        marker: marker && live.address.name === path ? { ...marker, baseline: { modified: WRITTEN_AT } } : marker,
      }),
    );
    const found: PathContents = {
      entry: { type: "file", size: 3, mode: 0o600, uid: 0, gid: 0, modified },
      content: { size: 3, sha256: String(modified) },
    };
    const query = (({ id }) => (id.startsWith('["guest"') ? found : undefined)) as RunQuery;
    const { stacks } = planOver(resources, define, { secrets }).request;
    return planOver(resources, define, {
      secrets,
      stacks: stacks.map((stack) => ({ ...stack, state: { ...stack.state, query } })),
    });
  }

  test.each([
    ["rotates a secret on a volume", "/data/key", app("/data/key")],
    ["deletes it from the root disk", "/etc/key", app(undefined)],
  ])("that %s is refused once the guest has written to the file", (_title, path, define) => {
    const saved = save(planWith(path, define, WRITTEN_AT), define);
    expect(saved.states.map((state) => state.path)).toEqual(["s/db/key"]);
    expect(() => refuseIfOutdated(saved, planWith(path, define, WRITTEN_AT))).not.toThrow();
    expect(() => refuseIfOutdated(saved, planWith(path, define, WRITTEN_AT + 1))).toThrow(OUTDATED);
  });
});

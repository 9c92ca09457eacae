import { App, Container, type ContainerProps, Profile, Stack } from "@lxdcdk/core";
import { synthesize } from "@lxdcdk/core/synth";
import { planBetween } from "@lxdcdk/lxd";
import { expect, it } from "vitest";
import { type Define, outcomeOf, planOver, resourceAt } from "./planning.js";

function shop(db?: ContainerProps) {
  const app = new App();
  const stack = new Stack(app, "shop");
  if (db) new Container(stack, "db", { image: "busybox", ...db });
  return synthesize(app).manifest;
}

it("says which safeguards come and go, though only the marker is written", () => {
  const { changes } = planBetween(shop({ protect: true, removalPolicy: "retain" }), shop({ ignoreChanges: ["image"] }));
  expect(changes.map(({ markerOnly, notes }) => [markerOnly, ...notes])).toEqual([
    [
      true,
      "protect changes from true to false.",
      'removalPolicy changes from "retain" to "delete".',
      'ignoreChanges changes from [] to ["image"].',
    ],
  ]);
});

it("says that a new instance is not started", () => {
  expect(planBetween(shop(), shop({ running: false })).changes[0]?.notes).toEqual(["It is not started."]);
  expect(planBetween(shop(), shop({})).changes[0]?.notes).toEqual([]);
});

it("points out a restart that is granted to nothing, and the path that was meant", () => {
  expect(planBetween(shop({}), shop({}), { restart: ["db", "shop/*"] }).notices).toEqual([
    { message: "--restart db matches no resource.", mend: expect.stringContaining("such as shop/db.") },
  ]);
});

it("points out what was renamed by hand, when it creates that again", () => {
  const define: Define = (stack) => new Profile(stack, "base");
  const deployed = outcomeOf(planOver([], define));
  const renamed = deployed.map(({ address, body }) => resourceAt({ ...address, name: "other" }, body));
  expect(planOver(renamed, define).plan.notices).toMatchObject([
    { path: "s/base", message: expect.stringContaining('profile "other" was renamed or copied') },
  ]);
  expect(planOver([...deployed, ...renamed], define).plan.notices).toEqual([]);
});

it("says that a copy may freeze its running original, unless it is made from a snapshot", () => {
  const db = resourceAt({ kind: "instance", project: "default", name: "db" }, { status: "Running" });
  const notesOn = (copyOf: string) =>
    planOver([db], (stack) => new Container(stack, "staging", { copyOf })).plan.changes[0]?.notes;
  expect(notesOn("db")).toEqual([expect.stringContaining('container "db" may be frozen')]);
  expect(notesOn("db/clean")).toEqual([]);
});

import { Container, Profile, Secret, type Stack } from "@lxdcdk/core";
import type { Value } from "@lxdcdk/core/manifest";
import { describe, expect, it } from "vitest";
import type { Live } from "../src/model/live.js";
import { SECRET } from "../src/model/marker.js";
import type { Program } from "../src/plan/planner.js";
import { type Define, planOver, resourceAt, stored } from "./planning.js";

const PLAIN = "hunter2hunter2";
const secret = () => Secret.fromEnv("DSN");
const rootDisk = { pool: "default" };

const POOL = resourceAt({ kind: "storage-pool", name: "default" }, { driver: "dir" });

const plan = (resources: readonly Live[], define: Define) =>
  planOver([POOL, ...resources], define, { secrets: () => PLAIN, offline: false });
const markerOf = ({ resources }: Program, path: string) =>
  resources.find(({ desired }) => desired?.manifest.path === path)?.marker;

/** The resources once the plan is applied, with every token standing for the secret. */
function deployed({ resources }: Program): Live[] {
  const filledIn = (value: Value) => (JSON.stringify(value).includes("$token") ? PLAIN : value);
  return resources.flatMap(({ address, after, marker }) =>
    after && marker ? stored(address, new Map([...after].map(([id, value]) => [id, filledIn(value)])), marker) : [],
  );
}

it("keeps out of the marker what a shared resource had in a key that is declared secret", () => {
  const live = resourceAt({ kind: "profile", project: "default", name: "default" }, { config: { "user.dsn": PLAIN } });
  const planned = plan([live], (stack) => new Profile(stack, "default", { config: { "user.dsn": secret() } }));
  expect(markerOf(planned, "s/default")?.baseline).toEqual({ "config user.dsn": null });
});

it("hides a credential that was set by hand when it reverts it", () => {
  const define: Define = (stack) => new Profile(stack, "base");
  const [{ address, fields, marker }] = deployed(plan([], define)) as [Live];
  const drifted = stored(address, new Map([...fields, ["config environment.DB_PASSWORD", PLAIN]]), marker);
  expect(plan([drifted], define).plan.changes[0]?.fields).toMatchObject([
    { cause: "drift", before: null, secret: true },
  ]);
});

describe("a secret that is passed on from key to key", () => {
  const define: Define = (stack) =>
    ["a", "b", "c"].reduce(
      (value, id) => new Profile(stack, id, { config: { "user.dsn": value } }).configValue("user.dsn"),
      secret(),
    );

  it("is a secret at the end of the chain from the first deploy on", () => {
    const first = plan([], define);
    expect(markerOf(first, "s/c")?.declared).toMatchObject({ "config user.dsn": SECRET });
    expect(plan(deployed(first), define).plan.changes).toEqual([]);
  });
});

describe("an override of a profile's device", () => {
  const base = (stack: Stack, source: string) =>
    new Profile(stack, "base", { rootDisk, devices: { share: { type: "disk", path: "/srv", source } } });
  const web = (stack: Stack, profile: Profile | string) =>
    new Container(stack, "web", { profiles: [profile] }).addOverride(["devices", "share", "readonly"], "true");

  it.each([
    ["a secret", secret],
    [
      "a deploy-time value",
      (stack: Stack) => new Profile(stack, "a", { config: { "user.x": PLAIN } }).configValue("user.x"),
    ],
  ])("leaves nothing for a second deploy when the device holds %s", (_what, sourceIn) => {
    const define: Define = (stack) => web(stack, base(stack, sourceIn(stack)));
    expect(plan(deployed(plan([], define)), define).plan.changes).toEqual([]);
  });

  it.each([
    ["the app's", (stack: Stack) => base(stack, secret()), "s"],
    ["another app's", () => "base", "other"],
  ])("does not give away a secret of %s profile", (_whose, profileIn, stack) => {
    const resources = deployed(plan([], (stack) => base(stack, secret()))).map(({ address, fields, marker }) =>
      stored(address, fields, marker && { ...marker, stack }),
    );
    const planned = plan(resources, (stack) => web(stack, profileIn(stack)));
    expect(JSON.stringify(planned.plan)).not.toContain(PLAIN);
    expect(markerOf(planned, "s/web")?.declared).toMatchObject({ "devices share source": SECRET });
  });
});

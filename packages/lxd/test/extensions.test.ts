import { ApiResource, Container, GuestFile, GuestPackage, GuestResource, GuestService } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { planBetween } from "../src/engine.js";
import type { Plan } from "../src/plan/types.js";
import { type Define, manifestOf, planOver, resourceAt, running } from "./planning.js";

const summaryOf = ({ changes }: Plan) => changes.map(({ action, path, impact }) => `${action} ${path} ${impact}`);
const between = (before: Define, after: Define) => summaryOf(planBetween(manifestOf(before), manifestOf(after)));

const service =
  ({ content = "a", version = "1", hasRole = true } = {}): Define =>
  (stack) => {
    const [db, web] = ["db", "web"].map((id) => new Container(stack, id, { image: "debian" })) as Container[];
    const triggers = [
      new GuestPackage(web!, "nginx", { version }),
      new GuestFile(web!, "conf", { path: "/a", content }),
    ];
    new GuestService(web!, "service", { triggers });
    const commands = { read: ["read", db!.ipv4Address], apply: ["apply"], remove: ["remove", db!.ipv4Address] };
    if (hasRole) new GuestResource(web!, "role", { value: "a", ...commands });
  };

it("plans guest resources without a server from their values in the code", () => {
  expect(between(service(), service())).toEqual([]);
  expect(between(service(), service({ content: "b" }))).toEqual([
    "update s/web/conf live",
    "update s/web/service/restart interrupt",
  ]);
  expect(between(service(), service({ version: "2" }))).toEqual([
    "update s/web/nginx live",
    "update s/web/service/restart interrupt",
  ]);
  expect(between(service(), service({ hasRole: false }))).toEqual(["delete s/web/role data-loss"]);
});

// No daemon here has placement groups. These follow LXD 6's api.PlacementGroup.
const placed =
  (hasGroup: boolean): Define =>
  (stack) => {
    new Container(stack, "a", { config: hasGroup ? { "placement.group": "spread" } : {} });
    if (hasGroup)
      new ApiResource(stack, "spread", { collection: "placement-groups", spec: { config: { policy: "spread" } } });
  };

it("creates a placement group before the instance that names it", () => {
  const { tasks } = planOver([], placed(true));
  expect(tasks.map(({ change, after }) => [change?.path, after.length])).toEqual([
    ["s/spread", 0],
    ["s/a", 1],
  ]);
});

it("deletes a placement group after what it is used by, in a destroy without the code", () => {
  const { marker } = planOver([], placed(true)).tasks[0]!.resource;
  const live = running(placed(true)).map((each) => {
    if (each.address.kind !== "api-resource") return each;
    return { ...resourceAt(each.address, { used_by: ["/1.0/instances/a"] }), marker };
  });
  const { tasks } = planOver(live, () => {}, { removal: "destroy" });
  expect(tasks.map(({ change, after }) => [change?.path, after.length])).toEqual([
    ["s/a", 0],
    ["s/spread", 1],
  ]);
});

import {
  Container,
  type ContainerProps,
  Network,
  Profile,
  Project,
  type Stack,
  VirtualMachine,
  Volume,
} from "@lxdcdk/core";
import { planBetween } from "@lxdcdk/lxd";
import { describe, expect, it } from "vitest";
import { type Define, manifestOf, outcomeOf, planOver, resourceAt } from "./planning.js";

// What the plan must know about the servers, so that no deploy fails halfway.

const rootDisk = { pool: "default" };
const actionsOf = ({ plan }: ReturnType<typeof planOver>) =>
  plan.changes.map(({ action, name }) => `${action} ${name}`);
const planFrom = (before: Define, after: Define) => planOver(outcomeOf(planOver([], before)), after);

describe("the default profile of a project that is yet to be made", () => {
  const plan = (props: ContainerProps) =>
    planOver(
      [resourceAt({ kind: "storage-pool", name: "default" }, { driver: "dir" })],
      (stack) => new Container(stack, "web", { project: new Project(stack, "team"), ...props }),
      { offline: false },
    );

  it("need not be declared", () => {
    expect(actionsOf(plan({ rootDisk }))).toEqual(["create team", "create web"]);
  });

  it("has no root disk to give", () => {
    expect(() => plan({})).toThrow(/^s\/web rootDisk: Neither the instance nor any of its profiles has a root disk/);
  });
});

describe("NICs that would share a DNS name", () => {
  const nic = { network: "br0" };
  const app =
    (fromProfile: ContainerProps["nics"], own: ContainerProps["nics"], config = {}) =>
    (stack: Stack) => [
      new Network(stack, "br0", { config }),
      new Container(stack, "web", {
        profiles: [new Profile(stack, "base", { rootDisk, nics: fromProfile })],
        nics: own,
      }),
    ];
  const message = 'The eth0 of the container "web" and its eth1 would have one DNS name on the network "br0".';

  it("are refused on a new instance, and where an instance or its profile adds one", () => {
    const both = app({ eth0: nic }, { eth1: nic });
    expect(() => planOver([], both)).toThrow(`s/web devices.eth0: ${message}`);
    expect(() => planFrom(app({ eth0: nic }, {}), both)).toThrow(`s/web devices.eth0: ${message}`);
    expect(() => planFrom(app({}, { eth1: nic }), both)).toThrow(`s/base devices.eth0: ${message}`);
  });

  it("are refused on namesakes in two projects", () => {
    const define = (stack: Stack) => [
      app({ eth0: nic }, {})(stack),
      new Project(stack, "team"),
      new Container(stack, "twin", { name: "WEB", project: "team", profiles: [], rootDisk, nics: { eth0: nic } }),
    ];
    expect(() => planOver([], define)).toThrow('its namesake in project "team" would have one DNS name');
  });

  it("are fine without DNS, on two VLANs, and where one hides the other", () => {
    const tagged = { ...nic, config: { vlan: 2 } };
    const apps = [
      app({ eth0: nic }, { eth1: nic }, { "dns.mode": "none" }),
      app({ eth0: nic }, { eth1: tagged }),
      app({ eth0: nic }, { eth0: nic }),
    ];
    for (const define of apps) expect(actionsOf(planOver([], define))).toContain("create web");
  });
});

describe("a volume that a profile mounts", () => {
  const app =
    (name: string, pool: string, isUsed: boolean) =>
    (stack: Stack): void => {
      const mounts = { data: { volume: new Volume(stack, "data", { name, pool }), path: "/data" } };
      const profile = new Profile(stack, "base", { rootDisk, mounts });
      if (isUsed) new Container(stack, "web", { profiles: [profile] });
    };

  it.each([
    ["rename", "new", "default"],
    ["move", "old", "fast"],
  ])("can %s while an instance of the app stays on that profile, or after that is deleted", (action, name, pool) => {
    expect(actionsOf(planFrom(app("old", "default", true), app(name, pool, true)))[0]).toBe(`${action} ${name}`);
    const planned = planFrom(app("old", "default", true), app(name, pool, false));
    expect(actionsOf(planned).slice(0, 2)).toEqual(["delete web", `${action} ${name}`]);
  });
});

it("shows a device that an instance takes over from its profile, as a change that does nothing to it", () => {
  const devices = { scratch: { type: "disk", source: "/srv", path: "/srv" } };
  const app = (ofProfile: object, own: object) => (stack: Stack) => {
    const profiles = [new Profile(stack, "base", { rootDisk, ...ofProfile })];
    return new Container(stack, "web", { profiles, ...own });
  };
  const { changes } = planFrom(app({ devices }, {}), app({}, { devices })).plan;
  const { fields, ...change } = changes.find(({ name }) => name === "web")!;
  expect(change).toMatchObject({ impact: "none", markerOnly: false });
  expect(Object.fromEntries(fields.map(({ path, after }) => [path[2], after]))).toEqual(devices.scratch);
});

it("lets a profile give up the root disk of an instance only if the plan can pin it meanwhile", () => {
  const app = (first: object, last: object) => (stack: Stack) =>
    new Container(stack, "web", { profiles: [new Profile(stack, "first", first), new Profile(stack, "last", last)] });
  const both = app({ rootDisk }, { rootDisk });
  expect(actionsOf(planFrom(both, app({ rootDisk }, {})))).toEqual(["update last", "update web"]);
  expect(() => planFrom(both, app({}, {}))).toThrow('Instance "web" would be left without a root disk');
  const onlyProfile = { options: { only: ["s/last"] } };
  expect(() => planOver(outcomeOf(planOver([], both)), app({ rootDisk }, {}), onlyProfile)).toThrow(
    's/last devices.root: The container "web" has its root disk from this profile',
  );
  expect(actionsOf(planFrom(both, app({}, { rootDisk })))).toEqual(["update first"]);
});

describe("a bridge at the address of another", () => {
  const app = (name: string, isUsed: boolean) => (stack: Stack) => {
    const network = new Network(stack, name, { ipv4: { address: "10.1.0.1/24" } });
    if (isUsed) new Profile(stack, "base", { nics: { eth0: { network } } });
  };
  const message = 's/new ipv4.address: The network "old" has the address 10.1.0.1 too.';

  it("is refused while that one stays, or must wait for its users to leave", () => {
    const both: Define = (stack) => [app("old", false)(stack), app("new", false)(stack)];
    expect(() => planFrom(app("old", false), both)).toThrow(message);
    expect(() => planFrom(app("old", true), app("new", true))).toThrow(message);
  });

  it("is made once the other has been deleted", () => {
    expect(actionsOf(planFrom(app("old", false), app("new", false)))).toEqual(["delete old", "create new"]);
  });
});

it("restarts a machine for its profile's change, also of a key that it ignores on itself", () => {
  const app = (cpu: number) =>
    manifestOf((stack) => {
      const base = new Profile(stack, "base", { rootDisk, limits: { cpu } });
      new VirtualMachine(stack, "vm", { image: "debian", profiles: [base], ignoreChanges: ["limits.*"] });
    });
  expect(planBetween(app(1), app(2)).changes).toMatchObject([
    { name: "base" },
    { name: "vm", needs: ["restart"], fields: [{ path: ["config", "limits.cpu"], after: null }] },
  ]);
});

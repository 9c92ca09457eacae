import {
  Container,
  GuestCommand,
  GuestFile,
  HealthCheck,
  Network,
  Profile,
  Rollout,
  type Stack,
  VirtualMachine,
  Volume,
} from "@lxdcdk/core";
import { Construct } from "constructs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { runTasks } from "../src/apply/schedule.js";
import type { Live } from "../src/model/live.js";
import type { Program } from "../src/plan/planner.js";
import { type Define, outcomeOf, planOver, running, SEEDED, stored } from "./planning.js";

const container = (scope: Construct, id: string, props = {}) =>
  new Container(scope, id, { image: "busybox", rootDisk: { pool: "default" }, ...props });
const orderOf = ({ plan }: Program) => plan.changes.map(({ action, path }) => `${action} ${path}`);
const batchesOf = ({ plan }: Program) =>
  plan.rollouts?.[0]?.batches.map((turns) => turns.map(({ member }) => member).join());
const leftInTurn = (resources: Live[], ...paths: string[]): Live[] =>
  resources.map((it) => (paths.includes(it.marker!.path) ? { ...it, marker: { ...it.marker!, turn: "open" } } : it));

const owing = (resources: Live[], path: string): Live[] =>
  resources.map((it) =>
    it.marker!.path === path ? { ...it, marker: { ...it.marker!, unfinished: { run: true } } } : it,
  );

/** Runs the tasks with random delays, and returns "+PATH" and "-PATH" for each start and end. */
async function traceOf({ tasks }: Program, delays: readonly number[] = [], failing?: string): Promise<string[]> {
  const trace: string[] = [];
  await runTasks(tasks, {
    concurrency: 16,
    async run({ change: { path } }) {
      for (let left = delays[trace.push(`+${path}`) % delays.length] ?? 0; left >= 0; left--)
        await new Promise(setImmediate);
      trace.push(`-${path}`);
      return path !== failing;
    },
    skip() {},
  });
  return trace;
}

describe("a rollout", () => {
  const shape = fc.record({
    members: fc.array(fc.constantFrom("same", "file", "memory", "image"), { minLength: 1, maxLength: 6 }),
    batch: fc.integer({ min: 1, max: 3 }),
    hasGroups: fc.boolean(),
    readsPeers: fc.boolean(),
    changesProxy: fc.boolean(),
    delays: fc.array(fc.nat(4), { minLength: 1, maxLength: 9 }),
    failing: fc.nat(8),
  });
  type Shape = typeof shape extends fc.Arbitrary<infer Value> ? Value : never;
  const appOf =
    ({ members, batch, hasGroups, readsPeers, changesProxy }: Shape, isNext: boolean): Define =>
    (stack) => {
      const proxy = container(stack, "proxy");
      const scopes = members.map((_, index) => (hasGroups ? new Construct(stack, `m${9 - index}`) : stack));
      const instances = members.map((edit, index) =>
        container(scopes[index]!, hasGroups ? "web" : `m${9 - index}`, {
          image: isNext && edit === "image" ? "newer" : "busybox",
          limits: { memory: isNext && edit === "memory" ? "2GiB" : "1GiB" },
        }),
      );
      const peers = instances.map((it) => it.ipv4Address).join();
      for (const [index, web] of instances.entries()) {
        new HealthCheck(web, "a-check", { command: ["true"] });
        const content = `${isNext && members[index] === "file"} ${readsPeers ? peers : ""}`;
        new GuestCommand(web, "load", {
          command: ["true"],
          triggers: [new GuestFile(web, "conf", { path: "/c", content })],
        });
      }
      new GuestFile(proxy, "conf", { path: "/c", content: `${isNext && changesProxy} ${peers}` });
      const hook = () => ({ instance: proxy, command: ["true"] });
      new Rollout(stack, "all", { members: hasGroups ? scopes : instances, batch, before: hook, after: hook });
    };

  it("runs one batch at a time in the declared order, each member's check last, and nothing after a failure", () => {
    const check = async (each: Shape) => {
      const program = planOver(running(appOf(each, false)), appOf(each, true));
      const changed = each.members.flatMap((edit, index) => (edit === "same" ? [] : `s/m${9 - index}`));
      const batchOf = (event: string) => Math.floor(changed.indexOf(event.slice(1, 5)) / each.batch);
      const failing = changed[each.failing] && `${changed[each.failing]}${each.hasGroups ? "/web" : ""}/a-check`;
      const trace = await traceOf(program, each.delays, failing);
      const inMembers = trace.filter((event) => !event.includes("proxy"));
      expect(inMembers.map(batchOf)).toEqual(inMembers.map(batchOf).sort());
      const reached = changed.filter((path) => !failing || batchOf(`+${path}`) <= batchOf(`+${failing}`));
      expect([...new Set(inMembers.map((event) => event.slice(1, 5)))].sort()).toEqual(reached.toSorted());
      for (const path of reached) expect(trace.findLast((event) => event.includes(path))).toMatch(/^-.*a-check$/);
      expect(trace.slice(0, trace.length - inMembers.length).every((event) => event.includes("proxy"))).toBe(true);
    };
    return fc.assert(fc.asyncProperty(shape, check), SEEDED);
  });

  const chain =
    (content: string, more?: (members: Container[], stack: Stack) => unknown): Define =>
    (stack) => {
      const members = ["a", "b", "c"].map((id) => container(stack, id));
      for (const web of members) new GuestFile(web, "conf", { path: "/c", content });
      new Rollout(stack, "all", { members, ...(more?.(members, stack) as object) });
    };

  it("creates all members at once", async () => {
    const program = planOver([], chain("1"));
    expect([batchesOf(program), (await traceOf(program)).slice(0, 3)]).toEqual([
      ["s/a,s/b,s/c"],
      ["+s/a", "+s/b", "+s/c"],
    ]);
  });

  it("follows the app's dependencies, unless a member is down and has to go first", () => {
    const aLast = ([a, , c]: Container[]) => void a!.node.addDependency(c!);
    const deployed = running(chain("1", aLast));
    expect(batchesOf(planOver(deployed, chain("2", aLast)))).toEqual(["s/c", "s/a", "s/b"]);
    expect(batchesOf(planOver(leftInTurn(deployed, "s/a", "s/b"), chain("2", aLast)))).toEqual(["s/a,s/b", "s/c"]);
  });

  const checked =
    (content: string, ids = ["a", "b", "c"], mtu = 1400): Define =>
    (stack) => {
      const network = new Network(stack, "net", { config: { "bridge.mtu": mtu } });
      const members = ids.map((id) => {
        const group = new Construct(stack, id);
        new GuestFile(container(group, "db", { nics: { eth0: { network } } }), "conf", { path: "/c", content });
        new HealthCheck(container(group, "app"), "up", { command: ["true"] });
        return group;
      });
      new Rollout(stack, "all", { members });
    };

  it("runs all the checks of a group, whichever of its instances changes or is selected", () => {
    const program = planOver(running(checked("1")), checked("2"), { options: { only: ["s/a/db"] } });
    expect(orderOf(program)).toEqual(["update s/a/db/conf", "update s/a/app/up"]);
  });

  it("takes a member whose check has failed outside a turn first", () => {
    const deployed = owing(running(checked("1")), "s/c/app/up");
    expect(batchesOf(planOver(deployed, checked("2")))).toEqual(["s/c", "s/a", "s/b"]);
    expect(batchesOf(planOver(deployed, checked("2"), { options: { only: ["s/b"] } }))).toEqual(["s/c", "s/b"]);
  });

  it("keeps a member that has left the code while the others fail", async () => {
    const program = planOver(running(checked("1")), checked("2", ["a"]));
    expect((await traceOf(program, [], "s/a/app/up")).filter((event) => !event.includes("s/a/"))).toEqual([]);
  });

  it("says where a shared network interrupts its members at once, and checks them", () => {
    const program = planOver(running(checked("1")), checked("1", undefined, 1300));
    expect(program.plan.notices).toMatchObject([
      { path: "s/net", message: expect.stringContaining("3 members of s/all") },
    ]);
    expect(orderOf(program)).toEqual(["update s/net", "update s/a/app/up", "update s/b/app/up", "update s/c/app/up"]);
  });

  it("says where a drained member has no hook left to put it back", () => {
    const drained = running(chain("1")).map((it) =>
      it.address.name === "a" ? { ...it, marker: { ...it.marker!, turn: "drained" as const } } : it,
    );
    expect(planOver(drained, chain("1")).plan.notices).toMatchObject([
      { path: "s/a", message: expect.stringContaining("drained it") },
    ]);
  });

  it("refuses members whose changes need each other", () => {
    const crossed = (word: string) =>
      chain(word, ([a, b]) => {
        for (const [one, other] of [
          [a!, b!],
          [b!, a!],
        ] as const)
          new GuestCommand(one, "join", { command: [word] }).node.addDependency(other.node.findChild("conf"));
      });
    expect(() => planOver(running(crossed("1")), crossed("2"))).toThrow(/s\/all.*need each other/s);
  });

  it("refuses a hook in an instance that the plan replaces", () => {
    const version = (image: string) =>
      chain(image, (_, stack) => {
        const instance = container(stack, "proxy", { image });
        return { before: () => ({ instance, command: ["true"] }) };
      });
    expect(() => planOver(running(version("old")), version("new"))).toThrow(
      /"proxy", which this plan replaces.*--only s\/proxy/s,
    );
  });

  it("gives no turn for a change that a running member does not notice", () => {
    const described = (description: string) => (stack: Stack) =>
      new Rollout(stack, "all", { members: [container(stack, "a", { description })] });
    const program = planOver(running(described("1")), described("2"));
    expect([orderOf(program), program.plan.rollouts]).toEqual([["update s/a"], undefined]);
  });
});

describe("a command's impact", () => {
  it.each([
    ["interrupt", {}, []],
    ["restart", {}, ["restart"]],
    ["restart", { allowRestart: true }, []],
    ["data-loss", { disposable: true }, ["allowDataLoss"]],
  ] as const)("is %s, and with %j needs %j", (impact, props, needs) => {
    const define = (word: string) => (stack: Stack) =>
      new GuestCommand(container(stack, "db", props), "run", { command: [word], impact });
    expect(planOver([], define("1")).plan.changes.map((change) => change.impact)).toEqual(["none", "none"]);
    expect(planOver(running(define("1")), define("2")).plan.changes).toMatchObject([{ impact, needs }]);
  });
});

describe("a delete", () => {
  const named = (id: string, props: object) => (stack: Stack) => container(stack, id, props);
  const nic = (keys: object) => ({ devices: { eth0: { type: "nic", nictype: "p2p", ...keys } } });

  it("comes after its successor, and is skipped if that fails", async () => {
    const program = planOver(running(named("old", {})), named("new", {}));
    expect(await traceOf(program)).toEqual(["+s/new", "-s/new", "+s/old", "-s/old"]);
    expect(await traceOf(program, [], "s/new")).toEqual(["+s/new", "-s/new"]);
  });

  it.each([
    ["MAC address", nic({ hwaddr: "00:16:3e:00:00:01" })],
    ["interface on the host", nic({ host_name: "veth7" })],
    ["physical NIC", nic({ nictype: "physical", parent: "eno2" })],
    ["port", { devices: { http: { type: "proxy", listen: "tcp:0.0.0.0:80", connect: "tcp:127.0.0.1:80" } } }],
  ])("goes first to free a %s, and says so", (_what, props) => {
    const program = planOver(running(named("old", props)), named("new", props));
    expect(orderOf(program)).toEqual(["delete s/old", "create s/new"]);
    expect(program.plan.changes[0]?.notes).toEqual(["It goes before the change to s/new, which needs it gone."]);
  });

  it("is skipped if a change that stops naming it fails, and not for another failure", async () => {
    const version = (hasOld: boolean) => (stack: Stack) => {
      if (hasOld) container(stack, "old", nic({ "ipv4.address": "10.0.0.7", nictype: "routed" }));
      new Profile(stack, "user", { config: { "user.backend": hasOld ? "http://10.0.0.7:80" : "none" } });
      new Profile(stack, "other", { config: { "user.backend": hasOld ? "10.0.0.77 older" : "none" } });
    };
    const deployed = running(version(true));
    const program = planOver(deployed, version(false));
    expect(await traceOf(program, [], "s/user")).not.toContain("+s/old");
    expect((await traceOf(program, [], "s/other")).at(-1)).toBe("-s/old");
  });

  it("of what a killed trial has left goes before the next rebuild", () => {
    const [web] = running(named("web", {})) as [Live];
    const address = { ...web.address, name: "lxdcdk-0123456789ab" };
    const trial = stored(address, web.fields, { ...web.marker!, at: address, unfinished: { trial: true } });
    expect(orderOf(planOver([web, trial], named("web", { image: "newer" })))).toEqual([
      "delete s/web",
      "replace s/web",
    ]);
  });

  it("goes before a block volume stops being shared", () => {
    const version = (ids: string[]) => (stack: Stack) => {
      const config = { "security.shared": ids.length > 1 };
      const volume = new Volume(stack, "disk", { pool: "default", contentType: "block", config });
      for (const id of ids)
        new VirtualMachine(stack, id, { rootDisk: { pool: "default" }, mounts: { disk: { volume } } });
    };
    const server = { drivers: ["qemu"] };
    const program = planOver(outcomeOf(planOver([], version(["a", "b"]), { server })), version(["a"]), { server });
    expect(orderOf(program)).toEqual(["delete s/b", "update s/disk"]);
  });

  it("has a notice where it leaves two instances writing to one volume for a while", () => {
    const mounting = (id: string) => (stack: Stack) =>
      container(stack, id, {
        mounts: { data: { volume: new Volume(stack, "data", { pool: "default" }), path: "/d" } },
      });
    const { notices } = planOver(running(mounting("old")), mounting("new")).plan;
    expect(notices.map(({ message }) => message)).toContainEqual(expect.stringContaining('"old" also writes to'));
  });
});

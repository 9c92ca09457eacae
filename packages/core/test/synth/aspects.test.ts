import { Construct } from "constructs";
import { describe, expect, test, vi } from "vitest";
import * as lxdcdk from "../../src/index.js";
import {
  Annotations,
  App,
  Aspects,
  Checks,
  Container,
  Profile,
  Secret,
  Stack,
  VirtualMachine,
} from "../../src/index.js";
import { synthesize } from "../../src/synth/index.js";
import { errorsOf, manifestOf, problemsIn, reportOf, resourceOf, warningsOf } from "./support.js";

describe("an aspect", () => {
  test("visits what is under its scope, outer aspects first, whenever it was added", () => {
    const visits: string[] = [];
    const noting = (label: string) => ({ visit: ({ node }: Construct) => void visits.push(`${label} ${node.path}`) });
    manifestOf((s) => {
      const group = new Construct(s, "g");
      Aspects.of(group).add(noting("inner"));
      Aspects.of(s).add(noting("outer"));
      new Profile(group, "a");
      new Profile(s, "b");
    });
    expect(visits).toEqual(["outer s", "outer s/g", "inner s/g", "outer s/g/a", "inner s/g/a", "outer s/b"]);
  });

  test("may add constructs, once however often the app is synthesized", () => {
    const app = new App();
    new Stack(app, "s");
    Aspects.of(app).add({
      visit(construct) {
        if (Stack.is(construct)) new Profile(construct, "added");
        if (Profile.is(construct)) construct.addOverride(["config", "user.seen"], true);
      },
    });
    const { manifest } = synthesize(app);
    expect(manifest.stacks[0]!.resources).toMatchObject([{ name: "added", spec: { config: { "user.seen": "true" } } }]);
    expect(synthesize(app).manifest).toEqual(manifest);
  });

  test("checks what the visits left, and cannot change it", () => {
    let seen: unknown;
    const resource = resourceOf((s) => {
      const it = new Profile(s, "it");
      Aspects.of(it).add({
        check(_, resource: any) {
          seen = resource.spec.config["user.a"];
          resource.spec.config["user.a"] = "changed";
        },
      });
      Aspects.of(it).add({ visit: () => it.addOverride(["config", "user.a"], "visited") });
    });
    expect([seen, resource.spec.config]).toEqual(["visited", { "user.a": "visited" }]);
  });

  test("that was not called is refused", () => {
    expect(reportOf((s) => Aspects.of(s).add(Checks.limitsRequired as any))[0]).toContain("Call it");
  });

  test("stops complaining once the cause is gone", () => {
    const app = new App();
    const it = new Container(new Stack(app, "s"), "it", { privileged: true });
    Aspects.of(app).add(Checks.noPrivilegedContainers());
    expect(problemsIn(() => synthesize(app))).toHaveLength(1);
    it.addOverride(["config", "security.privileged"], null);
    expect(problemsIn(() => synthesize(app))).toEqual([]);
  });
});

test("annotations and validations are reported with the other problems", () => {
  expect(warningsOf((s) => Annotations.of(s).addWarning("Careful.", { field: "f" }))).toEqual(["s f: Careful."]);
  const report = reportOf((s) => {
    const group = new Construct(s, "g");
    Annotations.of(group).addError("No.", { mend: "Do less." });
    group.node.addValidation({ validate: () => ["Invalid."] });
    new Container(s, "a_b");
  });
  expect(report).toEqual([expect.stringContaining("s/a_b name"), "s/g: Invalid.", "s/g: No. Do less."]);
});

describe("the ready-made checks", () => {
  test("find privilege however it is given", () => {
    const errors = errorsOf((s) => {
      Aspects.of(s).add(Checks.noPrivilegedContainers());
      const root = new Profile(s, "root", { privileged: true });
      new Container(s, "typed", { privileged: true });
      new Container(s, "raw", { config: { "security.privileged": "1" } });
      new Container(s, "later", { config: { "security.privileged": Secret.fromEnv("P") } });
      new Container(s, "overridden").addOverride(["config", "security.privileged"], "yes");
      new Container(s, "inherited", { profiles: ["root"] });
      new Container(s, "declined", { profiles: [root], privileged: false });
      new VirtualMachine(s, "vm", { profiles: [root] });
    });
    const ids = ["root", "typed", "raw", "later", "overridden", "inherited"];
    expect(errors.map(({ path }) => path)).toEqual(ids.map((id) => `s/${id}`));
  });

  test("count the limits of declared profiles", () => {
    const errors = errorsOf((s) => {
      Aspects.of(s).add(Checks.limitsRequired());
      new Profile(s, "default", { limits: { cpu: 1 } });
      new Container(s, "whole", { limits: { memory: "1GiB" } });
      new Container(s, "half", { limits: { memory: "" } });
    });
    expect(errors).toMatchObject([{ path: "s/half", field: "limits.memory" }]);
  });
});

describe("a second copy of lxdcdk", async () => {
  vi.resetModules();
  const second = await import("../../src/index.js");

  const define = (library: typeof lxdcdk) => (s: Stack) => {
    const net = new library.Network(s, "br0");
    const base = new library.Profile(s, "base", { nics: { eth0: { network: net } } });
    const db = new library.Container(s, "db", { profiles: [base] });
    const web = new Container(s, "web", { profiles: [base], environment: { DB: db.ipv4Address } });
    new library.CloudInit(web, "one", { userData: { packages: ["a"] } });
    new lxdcdk.CloudInit(web, "two", { userData: { packages: ["b"] } });
    new library.Output(s, "address", { value: web.ipv4Address });
    library.Aspects.of(s).add({ visit: (it) => Container.is(it) && it.addOverride(["config", "user.a"], 1) });
  };

  test("gives the same manifest", () => {
    expect(second.Container).not.toBe(Container);
    expect(manifestOf(define(second))).toEqual(manifestOf(define(lxdcdk)));
  });

  test("has its errors reported with the others", () => {
    const errors = errorsOf((s) => [new Container(s, "a"), new second.Container(s, "b", { name: "a" })]);
    expect(errors).toMatchObject([{ path: "s/b", source: expect.stringContaining("aspects.test.ts") }]);
    expect(lxdcdk.LxdcdkError.is(new second.LxdcdkError("No."))).toBe(true);
  });
});

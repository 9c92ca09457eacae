import { Construct } from "constructs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { App, Container, Network, Profile, Project, Stack, Volume } from "../../src/index.js";
import { errorsOf, manifestOf, reportOf, resourceOf, SEEDED } from "./support.js";

describe("a cycle", () => {
  test("is given whole, with the reason for each step", () => {
    const report = reportOf((s) => {
      const net = new Network(s, "br0");
      new Profile(s, "base", { nics: { eth0: { network: "br0" } } });
      const db = new Container(s, "db", { profiles: ["base"] });
      net.node.addDependency(new Container(s, "web", { environment: { DB: db.ipv4Address } }));
    });
    expect(report).toEqual([
      expect.stringContaining(
        "s/br0 needs s/web (through addDependency), which needs s/db (through a deploy-time value), " +
          "which needs s/base (through profiles), which needs s/br0 (through nics.eth0.network).",
      ),
    ]);
  });

  test("may be a resource that reads its own address", () => {
    const report = reportOf((s) => {
      const it = new Container(s, "it");
      it.addOverride(["config", "user.self"], it.ipv4Address);
    });
    expect(report).toEqual([expect.stringContaining("s/it needs s/it (through a deploy-time value)")]);
  });

  test("is reported exactly when there is one, and follows real edges", () => {
    const edges = fc.array(
      fc.tuple(fc.nat(6), fc.nat(6)).filter(([from, to]) => from !== to),
      { maxLength: 9 },
    );
    const property = fc.property(edges, (edges) => {
      const errors = errorsOf((s) => {
        const nodes = Array.from({ length: 7 }, (_, index) => new Profile(s, `n${index}`));
        for (const [from, to] of edges) nodes[from]!.node.addDependency(nodes[to]!);
      });
      // Dropping edges that lead nowhere leaves some exactly if there is a cycle.
      let left = edges;
      for (const _ of edges) left = left.filter(([, to], _, all) => all.some(([from]) => from === to));
      expect(errors.length > 0).toBe(left.length > 0);
      for (const { message } of errors) {
        const loop = [...message.matchAll(/s\/n(\d)/g)].map(([, index]) => Number(index));
        expect(loop.at(-1)).toBe(loop[0]);
        for (const [index, to] of loop.slice(1).entries()) expect(edges).toContainEqual([loop[index], to]);
      }
    });
    fc.assert(property, SEEDED);
  });
});

test("a chain of diamonds may be longer than the call stack is deep", () => {
  const { stacks } = manifestOf((s) => {
    const all = Array.from({ length: 10_000 }, (_, index) => new Profile(s, `p${index}`));
    for (const [index, profile] of all.entries()) profile.node.addDependency(...all.slice(index + 1, index + 3));
  });
  expect(stacks[0]!.resources).toHaveLength(10_000);
  expect(stacks[0]!.resources[0]!.dependsOn).toEqual(["s/p1", "s/p2"]);
});

describe("addDependency", () => {
  test("between groups holds for every resource in them", () => {
    const resource = resourceOf((s, app) => {
      const other = new Stack(app, "t");
      for (const id of ["b", "a"]) new Profile(other, id);
      new Profile(s, "it");
      s.node.addDependency(other);
    });
    expect(resource.dependsOn).toEqual(["t/a", "t/b"]);
  });

  test("on the group that a resource is in means the others", () => {
    const resource = resourceOf((s) => {
      new Profile(s, "other");
      new Profile(s, "it").node.addDependency(s);
    });
    expect(resource.dependsOn).toEqual(["s/other"]);
  });

  test("is refused where it would make millions of edges", () => {
    const report = reportOf((s) => {
      const [a, b] = [new Construct(s, "a"), new Construct(s, "b")];
      for (let index = 0; index <= 1000; index++) for (const group of [a, b]) new Profile(group, `p${index}`);
      a.node.addDependency(b);
    });
    expect(report).toEqual([expect.stringContaining("more than 1000000 pairs")]);
  });
});

describe("a reference", () => {
  test("to another app is refused, however it is made", () => {
    const foreign = new Container(new Stack(new App(), "far"), "db");
    const profile = new Profile(foreign.stack, "base");
    const report = reportOf((s) => {
      const it = new Container(s, "it", { profiles: [profile], environment: { DB: foreign.ipv4Address } });
      it.node.addDependency(foreign);
    });
    expect(report).toEqual([
      "s/it: This depends on far/db, which is in another app.",
      "s/it profiles: far/base is not in this app. Refer to it by its name.",
      "s/it: This uses a value of far/db, which is not in this app.",
    ]);
  });

  test("to another remote is refused, though its values can be read", () => {
    const report = reportOf((s, app) => {
      const net = new Network(new Stack(app, "t", { remote: "far" }), "br0");
      new Container(s, "reads", { environment: { NET: net.ipv4Cidr } });
      new Container(s, "joins", { nics: { eth0: { network: net } } });
    });
    expect(report).toEqual([expect.stringMatching(/^s\/joins nics.eth0.network: t\/br0 is on remote "far"/)]);
  });

  test("to another project works only where the server shares the kind", () => {
    const report = reportOf((s) => {
      const project = new Project(s, "p");
      const nics = { eth0: { network: new Network(s, "br0") } };
      const mounts = { data: { volume: new Volume(s, "data", { pool: "default" }), path: "/data" } };
      new Container(s, "it", { project, nics, mounts });
    });
    expect(report).toEqual([expect.stringMatching(/^s\/it mounts.data.volume: .* cannot be used from project "p"/)]);
  });
});

import { ClusterGroup, Container, type ContainerProps, Project, StoragePool, Volume } from "@lxdcdk/core";
import { describe, expect, it } from "vitest";
import type { Member } from "../src/provider/cluster/members.js";
import { type Define, planOver, resourceAt, type Setting } from "./planning.js";

// The rules are those of GetCandidateMembers and of the disk device, in Incus 7.0 and LXD 6.9.

const base: ContainerProps = { profiles: [], rootDisk: { pool: "default" } };

function placed(define: Define, members: Record<string, Partial<Member>> = {}, { server }: Setting = {}) {
  const all = ["m1", "m2", "m3"].map((name) => {
    return { name, status: "Online", architecture: "x86_64", groups: [], scheduler: "all", ...members[name] };
  });
  const live = [
    resourceAt({ kind: "storage-pool", name: "default" }, { driver: "dir" }),
    resourceAt({ kind: "image", project: "default", name: "arm" }, { architecture: "armv7l" }),
  ];
  const { resources } = planOver(live, define, {
    server: { clustered: true, extensions: new Set(["clustering_groups"]), ...server },
    answers: { "cluster members": all },
  });
  return resources.filter(({ kind }) => kind.name === "instance").map(({ member }) => member);
}

describe("an instance with a new local volume", () => {
  const app =
    (props: ContainerProps = {}, project: object = {}): Define =>
    (stack) => {
      new ClusterGroup(stack, "back", { members: ["m1", "m2"] });
      new ClusterGroup(stack, "edge", { members: ["m3"] });
      const team = new Project(stack, "team", { features: { images: false }, ...project });
      const volume = new Volume(stack, "data", { pool: "default", project: team });
      new Container(stack, "db", { ...base, project: team, mounts: { data: { volume, path: "/data" } }, ...props });
    };
  const onEdge = { restricted: true, config: { "restricted.cluster.groups": "edge" } };

  it("follows scheduler.instance, unless its member is named", () => {
    expect(placed(app(), { m1: { scheduler: "manual" }, m2: { scheduler: "group" } })).toEqual(["m3"]);
    expect(placed(app({ target: "@back" }), { m1: { scheduler: "manual" }, m2: { scheduler: "group" } })).toEqual([
      "m2",
    ]);
    expect(placed(app({ target: "m1" }), { m1: { scheduler: "manual" } })).toEqual(["m1"]);
    expect(() => placed(app({ target: "@edge" }), { m3: { scheduler: "manual" } })).toThrow(
      "No member of @edge may take it",
    );
  });

  it("goes to a member that can run its image", () => {
    expect(placed(app({ image: "arm" }), { m2: { architecture: "aarch64" } })).toEqual(["m2"]);
    expect(() => placed(app({ image: "arm" }))).toThrow("No cluster member may take it");
  });

  it("keeps to the groups of a restricted project", () => {
    expect(placed(app({}, onEdge))).toEqual(["m3"]);
    expect(() => placed(app({ target: "m1" }, onEdge))).toThrow('The cluster member "m1" may not take it');
    expect(() => placed(app({}, onEdge), {}, { server: { isRestricted: true } })).toThrow("restricted.cluster.target");
  });
});

describe("a volume on a shared pool", () => {
  const app =
    (driver: string, targets: (string | undefined)[]): Define =>
    (stack) => {
      const volume = new Volume(stack, "data", { pool: new StoragePool(stack, "shared", { driver }) });
      for (const [index, target] of targets.entries()) {
        new Container(stack, `c${index}`, { ...base, target, mounts: { data: { volume, path: "/data" } } });
      }
    };

  it("keeps the instances that mount it on one member if it is on Ceph RBD", () => {
    expect(placed(app("ceph", [undefined, undefined, "m3"]))).toEqual(["m3", "m3", "m3"]);
    expect(() => placed(app("ceph", ["m1", "m2"]))).toThrow(/only one member at a time.*on a cephfs pool/s);
  });

  it("lets them be apart on CephFS", () => {
    expect(placed(app("cephfs", ["m1", "m2"]))).toEqual([undefined, undefined]);
  });
});

describe("new volumes of one name on two members", () => {
  it("are each made before the instance on their member", () => {
    const members = ["m1", "m2"].map((name) => ({
      name,
      status: "Online",
      architecture: "x86_64",
      groups: [],
      scheduler: "all",
    }));
    const define: Define = (stack) => {
      for (const { name: target } of members) {
        const volume = new Volume(stack, `data-${target}`, { name: "data", pool: "default", target });
        new Container(stack, `db-${target}`, { ...base, target, mounts: { data: { volume, path: "/data" } } });
      }
    };
    const pool = resourceAt({ kind: "storage-pool", name: "default" }, { driver: "dir" });
    const { tasks } = planOver([pool], define, {
      server: { clustered: true },
      answers: { "cluster members": members },
    });
    const instances = tasks.filter(({ resource }) => resource.kind.name === "instance");
    expect(instances.map(({ after }) => after.map(({ address }) => address.member))).toEqual([["m1"], ["m2"]]);
  });
});

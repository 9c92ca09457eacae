import { Image, Profile, Project, StoragePool, VirtualMachine } from "@lxdcdk/core";
import { describe, expect, it } from "vitest";
import type { ServerInfo } from "../src/client/index.js";
import { type Define, outcomeOf, planOver } from "./planning.js";

const release = (flavor: ServerInfo["flavor"], version: string, ...extensions: string[]) => ({
  server: { flavor, version, extensions: new Set(extensions), drivers: ["lxc", "qemu"] },
});
const base = { profiles: [], rootDisk: { pool: "default" } };

// Each rule is from the source of the release that it names, and the earlier release is the last one without it.
describe("what a newer release refuses", () => {
  it.each<[string, Define, ReturnType<typeof release>, ReturnType<typeof release>]>([
    [
      'refuses the name "web base"',
      (s) => new Profile(s, "web base"),
      release("incus", "6.15"),
      release("incus", "6.16"),
    ],
    ['refuses the name "base_"', (s) => new Profile(s, "base_"), release("incus", "6.0.4"), release("incus", "6.0.5")],
    [
      'refuses the name "_data"',
      (s) => new Profile(s, "base", { devices: { _data: { type: "none" } } }),
      release("incus", "6.23"),
      release("incus", "7.0.0"),
    ],
    [
      "at most 1024 KiB",
      (s) => new Profile(s, "base", { config: { "user.a": "é".repeat(300_000), "user.b": "b".repeat(500_000) } }),
      release("incus", "6.23"),
      release("incus", "7.1"),
    ],
    [
      'only an image in the project "default" can be public',
      (s) => new Image(s, "base", { from: "images:debian/12", public: true, project: new Project(s, "team") }),
      release("lxd", "6.7"),
      release("lxd", "6.10"),
    ],
    [
      "Use boot.mode",
      (s) => new VirtualMachine(s, "vm", { ...base, config: { "security.secureboot": false } }),
      release("lxd", "5.21.7"),
      release("lxd", "6.9", "instance_boot_mode"),
    ],
    [
      "Use cephfs.path",
      (s) => new StoragePool(s, "shared", { driver: "cephfs", source: "fs" }),
      release("lxd", "5.21.7"),
      release("lxd", "6.9", "storage_remote_drop_source"),
    ],
  ])("fails the plan: %s", (message, define, earlier, later) => {
    expect(planOver([], define, earlier).plan.changes).not.toEqual([]);
    expect(() => planOver([], define, later)).toThrow(message);
  });

  it("leaves a name alone that an earlier release accepted", () => {
    const app = (cpu: number) => (stack: Parameters<Define>[0]) => new Profile(stack, "web base", { limits: { cpu } });
    const { changes } = planOver(outcomeOf(planOver([], app(1))), app(2), release("incus", "7.0.2")).plan;
    expect(changes).toMatchObject([{ action: "update" }]);
  });
});

describe("a running virtual machine", () => {
  const GIB = 2 ** 30;
  const INCUS = release("incus", "7.0.2", "cpu_hotplug", "memory_hotplug");
  const LXD = release("lxd", "6.9", "cpu_hotplug");
  function impactOf(before: object, after: object, setting = INCUS, architecture = "x86_64") {
    const app = (config: object) => (stack: Parameters<Define>[0]) =>
      new VirtualMachine(stack, "vm", { ...base, image: "debian", config: config as never });
    const live = outcomeOf(planOver([], app(before), setting)).map((each) => {
      return { ...each, body: { ...each.body, status: "Running", architecture } };
    });
    const answers = { "/1.0/resources": { cpu: { total: 8 }, memory: { total: 16 * GIB } } };
    return planOver(live, app({ ...before, ...after }), { ...setting, answers }).plan.changes[0]?.impact;
  }

  it.each<[string, object, object]>([
    ["live", {}, { "limits.cpu": 8 }],
    ["live", { "limits.cpu": 4 }, { "limits.cpu": undefined }],
    ["restart", {}, { "limits.cpu": 9 }],
    ["restart", { "limits.cpu": "0-1" }, { "limits.cpu": 4 }],
    ["restart", { "limits.cpu": 2 }, { "limits.cpu": "0,1" }],
    ["live", {}, { "limits.memory": "512MiB" }],
    ["live", {}, { "limits.memory": "16GiB" }],
    ["restart", {}, { "limits.memory": "17GiB" }],
    ["restart", {}, { "limits.memory": "2GB" }],
    ["restart", {}, { "limits.memory": "50%" }],
    ["restart", { "limits.memory": "2GiB" }, { "limits.memory": undefined }],
    ["restart", { "limits.memory.hotplug": false }, { "limits.memory": "2GiB" }],
    ["restart", { "limits.memory.hotplug": "2GiB" }, { "limits.memory": "3GiB" }],
    ["restart", { "limits.memory.hugepages": true }, { "limits.memory": "512MiB" }],
  ])("is %s from %j to %j", (impact, before, after) => {
    expect(impactOf(before, after)).toBe(impact);
  });

  it("is restarted for less memory if --restart names it", () => {
    const setting = { ...INCUS, options: { restart: ["s/vm"] } };
    expect(["512MiB", "2GiB"].map((size) => impactOf({}, { "limits.memory": size }, setting))).toEqual([
      "restart",
      "live",
    ]);
  });

  it("gains memory live only on Incus, and CPUs only on x86", () => {
    const memory = (size: string) => impactOf({}, { "limits.memory": size }, LXD);
    expect([memory("512MiB"), memory("2GiB")]).toEqual(["live", "restart"]);
    expect(impactOf({}, { "limits.cpu": 2 }, INCUS, "aarch64")).toBe("restart");
  });
});

import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { Construct } from "constructs";
import { describe, expect, test } from "vitest";
import { App, Container, Network, Output, Profile, Project, Stack, StoragePool, Volume } from "../../src/index.js";
import { type Define, errorsOf, problemsIn, reportOf, resourceOf, warningsOf } from "./support.js";

/** The source of the line in this file that ends with the comment. */
function lineMarked(mark: string): string {
  const lines = readFileSync(import.meta.filename, "utf8").split("\n");
  return `${relative(".", import.meta.filename)}:${lines.findIndex((line) => line.endsWith(`// ${mark}`)) + 1}`;
}

test("all errors come at once, each with its path, field and line", () => {
  const errors = errorsOf((s) => {
    new Container(s, "web", { imag: "x", limits: { memory: "2 gigs" } } as any); // first
    new Volume(new Construct(s, "db"), "data", {} as any); // second
    new Network(s, "no bridge"); // third
  });
  expect(errors.map(({ path, field, source }) => [path, field, source])).toEqual([
    ["s/web", "imag", lineMarked("first")],
    ["s/web", "limits.memory", lineMarked("first")],
    ["s/db/data", "pool", lineMarked("second")],
    ["s/no bridge", "name", lineMarked("third")],
  ]);
});

describe("properties", () => {
  test.each([
    [{ profile: [] }, 'profile: There is no such property. Did you mean "profiles"?'],
    [{ limits: { Memory: "1GiB" } }, 'limits.Memory: There is no such property. Did you mean "memory"?'],
    [
      { nics: { eth0: { netwrok: "b", nictype: "p2p" } } },
      'nics.eth0.netwrok: There is no such property. Did you mean "network"?',
    ],
    [
      { limits: { ram: 1 } },
      "limits.ram: There is no such property. The properties here are cpu, cpuAllowance, memory, processes.",
    ],
    [{ profiles: "base" }, 'profiles: Expected a list, but got "base".'],
    [{ profiles: [undefined] }, 'profiles.0: Expected a construct of kind "profile" or its name, but got undefined.'],
    [{ profiles: ["a", "a"] }, 'profiles: The profile "a" is listed twice.'],
    [{ running: "yes" }, 'running: Expected true or false or "unmanaged", but got "yes".'],
    [{ config: { "user.a": Number.NaN } }, "config.user.a: Expected a string, number or boolean, but got NaN."],
    [{ config: { limits: { cpu: 1 } } }, "config.limits: Expected a string, number or boolean, but got an object."],
    [
      { config: { "user.lxdcdk": "" } },
      "config.user.lxdcdk: lxdcdk keeps its record of ownership in this key. Choose another key.",
    ],
    [
      { devices: { a: {} } },
      "devices.a.type: This property is required. To edit a device from a profile, use addOverride.",
    ],
    [{ mounts: { a: { volume: "v", path: "/a" } } }, "mounts.a.pool: A volume that is given by name needs its pool."],
    [{ mounts: { a: { source: "/a" } } }, "mounts.a.path: A container's mount needs a path."],
    [{ waitFor: { command: [] } }, "waitFor.command: Expected a list that is not empty, but got a list."],
    [{ image: "a", copyOf: "b" }, "copyOf: An instance starts from `image` or from `copyOf`, not both."],
  ])("%j is refused", (props, expected) => {
    expect(reportOf((s) => new Container(s, "it", props as any))).toEqual([`s/it ${expected}`]);
  });

  test("a construct of the wrong kind is named", () => {
    expect(reportOf((s) => new Container(s, "it", { profiles: [new Network(s, "br0") as any] }))).toEqual([
      's/it profiles.0: Expected a construct of kind "profile" or its name, but got the construct s/br0.',
    ]);
  });

  test("are checked on stacks, outputs and the app too", () => {
    const errors = errorsOf((s, app) => [new Stack(app, "t", { remot: "a" } as any), new Output(s, "o", {} as any)]);
    expect(errors.map(({ field }) => field)).toEqual(["value", "remot"]);
    expect(problemsIn(() => new App({ outDir: "x" } as any))[0]?.mend).toBe('Did you mean "outdir"?');
  });
});

describe("names", () => {
  const named = {
    container:
      (name: string): Define =>
      (s) =>
        new Container(s, "it", { name }),
    bridge:
      (name: string): Define =>
      (s) =>
        new Network(s, "it", { name }),
    project:
      (name: string): Define =>
      (s) =>
        new Project(s, "it", { name }),
    pool:
      (name: string): Define =>
      (s) =>
        new StoragePool(s, "it", { name, driver: "dir" }),
    profile:
      (name: string): Define =>
      (s) =>
        new Profile(s, "it", { name }),
  };

  test.each([
    ["container", ["a", "Web-1", "a".repeat(63)], ["", "a_b", "a.b", "-a", "a-", "123", "é", "a\n", "a".repeat(64)]],
    ["bridge", ["br", "br_0.1", "a".repeat(15)], ["b", "..", "a b", "a/b", "a".repeat(16)]],
    ["project", ["team-a", "équipe"], ["a_b", "a b", "*", "a/b", "it's"]],
    ["pool", ["fast_1"], ["a b", "a/b", ".."]],
    ["profile", ["with space", "日本語"], ["a/b", ".", "a\u001b"]],
  ] as const)("of a %s", (kind, good, bad) => {
    for (const name of good) expect(resourceOf(named[kind](name)).name).toBe(name);
    for (const name of bad) expect(errorsOf(named[kind](name)), name).toMatchObject([{ field: "name" }]);
  });

  test("a default name that the server would refuse asks for one", () => {
    expect(reportOf((s) => new Container(s, "my_db"))).toEqual([expect.stringMatching(/"my_db" must .* Set `name`/)]);
  });
});

describe("known keys", () => {
  const withKey = (key: string, value: string | number | boolean): Define =>
    key.startsWith("ipv")
      ? (s) => new Network(s, "it", { config: { [key]: value } })
      : (s) => new Container(s, "it", { config: { [key]: value } });

  test.each([
    ["limits.memory", ["2GiB", "512MB", "50%", 1024, ""], ["2 gigs", "2G", "2gb", "1.5GiB", "2 GiB", -1, true]],
    ["limits.cpu", [2, "0-3,8", "1-1"], ["two", 0.5, "1-"]],
    ["limits.processes", [100, "100"], ["many", 1.5]],
    ["security.nesting", [true, "false", "1", "Yes"], ["maybe", 2]],
    [
      "ipv4.address",
      ["auto", "none", "10.0.0.1/24"],
      ["10.0.0.1", "10.0.0.0/24", "10.1/24", "10.0.0.1/33", "fd42::1/64"],
    ],
    ["ipv6.address", ["fd42::1/64", "FD42:0::1/64"], ["fd42::/64", "fd42:0::0/64", "10.0.0.1/24"]],
  ])("%s takes only what the server does", (key, good, bad) => {
    for (const value of good) expect(resourceOf(withKey(key, value)).spec.config).toEqual({ [key]: String(value) });
    for (const value of bad)
      expect(errorsOf(withKey(key, value)), String(value)).toMatchObject([{ field: `config.${key}` }]);
  });

  test("are checked in devices", () => {
    const nics = { a: { network: "b", ipv4Address: "10.0.0.300", config: { "limits.max": "10MB" } } };
    const errors = errorsOf((s) => new Profile(s, "it", { nics, rootDisk: { pool: "p", size: "big" } }));
    expect(errors.map(({ field }) => field)).toEqual([
      "rootDisk.size",
      "nics.a.ipv4Address",
      "nics.a.config.limits.max",
    ]);
  });

  test("an unknown one is passed on, with a warning only if it is close to a known one", () => {
    expect(resourceOf(withKey("limits.memroy", "x")).spec.config).toEqual({ "limits.memroy": "x" });
    expect(warningsOf(withKey("limits.memroy", "x"))).toEqual([
      expect.stringContaining('Did you mean "limits.memory"?'),
    ]);
    for (const key of ["brand.new.key", "user.user-dat"]) expect(warningsOf(withKey(key, "x"))).toEqual([]);
  });

  test("an unknown type of device is passed on with a warning", () => {
    expect(warningsOf((s) => new Profile(s, "it", { devices: { a: { type: "disc" } } }))).toEqual([
      expect.stringContaining('Did you mean "disk"?'),
    ]);
  });
});

describe("two resources at one address", () => {
  test("are an error that names both, also across stacks", () => {
    const [error] = errorsOf((s, app) => {
      new Container(s, "web"); // original
      new Container(new Stack(app, "t"), "other", { name: "web", project: "default" });
    });
    expect(error).toMatchObject({
      path: "t/other",
      message: `The instance "web" is also declared by s/web (${lineMarked("original")}).`,
    });
  });

  test("are not those on other remotes, projects, pools or members, or of other kinds", () => {
    const errors = errorsOf((s, app) => {
      new Container(s, "a", { name: "x" });
      new Container(s, "b", { name: "x", project: "p" });
      new Container(new Stack(app, "t", { remote: "r" }), "x");
      new Profile(s, "x");
      new Volume(s, "c", { name: "x", pool: "one" });
      new Volume(s, "d", { name: "x", pool: "two", target: "m1" });
      new Volume(s, "e", { name: "x", pool: "two", target: "m2" });
    });
    expect(errors).toEqual([]);
  });

  test("are also those that a project without the feature sends to the default one", () => {
    const define = (networks: boolean) => (s: Stack) => {
      new Network(s, "a", { name: "br0" });
      new Network(s, "b", { name: "br0", project: "p" });
      new Project(s, "p", { features: { networks } });
    };
    expect(errorsOf(define(true))).toEqual([]);
    expect(reportOf(define(false))).toEqual([expect.stringMatching(/^s\/b name: .*also declared by s\/a/)]);
  });

  test("holds for outputs and ids too", () => {
    const outputs = reportOf((s) => ["a", "b"].map((id) => new Output(s, id, { name: "x", value: 1 })));
    expect(outputs).toEqual([expect.stringContaining('The output "x" is also declared by s/a.')]);
    expect(reportOf((s) => [new Profile(s, "a"), new Container(s, "a")])).toEqual([
      expect.stringContaining("s/a: There is already a construct with this id"),
    ]);
  });
});

test("constructs must be in a stack, and stacks in an app", () => {
  expect(reportOf((_, app) => new Container(app, "it"))[0]).toContain("This must be inside a Stack.");
  expect(reportOf((s) => new Stack(s, "inner"))[0]).toContain("A Stack must be directly inside an App.");
  expect(reportOf((s) => new Container(s, {} as any))[0]).toContain("A construct needs a scope and an id");
  expect(reportOf((_, app) => new Stack(app, "a*"))[0]).toContain("The id of a stack is its name");
});

import { describe, expect, it } from "vitest";
import {
  ApiResource,
  App,
  Container,
  GuestCommand,
  GuestFile,
  GuestPackage,
  GuestResource,
  GuestService,
  GuestUser,
  Secret,
  Stack,
  Volume,
} from "../../src/index.js";
import { synthesize } from "../../src/synth/index.js";

function resourcesOf(fill: (container: Container, stack: Stack) => unknown) {
  const stack = new Stack(new App(), "s");
  fill(new Container(stack, "c", { image: "debian" }), stack);
  return synthesize(stack.node.root).manifest.stacks[0]!.resources.filter(({ kind }) => kind !== "instance");
}

const COMMANDS = { value: "a", read: ["read"], apply: ["apply"] };

describe("a guest resource", () => {
  it("lays each command's settings over the shared ones, and loses data when it is removed", () => {
    const read = { command: ["read"], environment: { B: 2 }, uid: 0, timeout: 5 };
    const props = { ...COMMANDS, read, remove: ["remove"], environment: { A: "1" }, uid: 7 };
    const [resource] = resourcesOf((c) => new GuestResource(c, "x", props));
    expect(resource?.spec).toEqual({
      value: "a",
      read: { command: ["read"], config: { "environment.A": "1", "environment.B": "2" }, timeout: 5 },
      apply: { command: ["apply"], config: { "environment.A": "1" }, uid: 7 },
      remove: { command: ["remove"], config: { "environment.A": "1" }, uid: 7 },
    });
    expect(resource?.options).toEqual({ removalImpact: "data-loss" });
  });

  it("waits for what is declared before it, and holds up what follows", () => {
    const resources = resourcesOf((c) => {
      new GuestFile(c, "before", { path: "/a", content: "" });
      new GuestPackage(c, "tree");
      new GuestFile(c, "after", { path: "/b", content: "" });
    });
    const needs = Object.fromEntries(resources.map(({ path, dependsOn }) => [path, dependsOn]));
    expect(needs).toMatchObject({ "s/c/tree": ["s/c", "s/c/before"], "s/c/after": ["s/c", "s/c/tree"] });
  });
});

it.each<[string, (container: Container, stack: Stack) => unknown]>([
  ["s/c/x apply: Every process", (c) => new GuestResource(c, "x", { ...COMMANDS, apply: ["a", Secret.fromEnv("P")] })],
  ["s/c/x read: Expected", (c) => new GuestResource(c, "x", { ...COMMANDS, read: "cat /a" as never })],
  ["longer than 64 KiB", (c) => new GuestResource(c, "x", { ...COMMANDS, value: "é".repeat(40_000) })],
  ["the name of one package", (c) => new GuestPackage(c, "curl git")],
  ["the name of one package", (c) => new GuestPackage(c, "x", { name: "--purge" })],
  ["verison: There is no such property", (c) => new GuestPackage(c, "x", { verison: "1" } as never)],
  ["is also declared by s/c/curl", (c) => [new GuestPackage(c, "curl"), new GuestPackage(c, "x", { name: "curl" })]],
  ["running: Expected a boolean", (c) => new GuestService(c, "x", { running: "no" as never })],
  ["groups: Expected a name", (c) => new GuestUser(c, "x", { groups: ["a,b"] })],
  ["say the same thing", (c) => new GuestFile(c, "x", { path: "/a", content: "", uid: 1, owner: "bin" })],
  ["captureOutput: true", (c) => new GuestCommand(c, "x", { command: ["true"] }).output],
  ["Use that class", (_, s) => new ApiResource(s, "x", { collection: "storage-pools/tank/volumes/custom" })],
  ["a path below /1.0", (_, s) => new ApiResource(s, "x", { collection: "/1.0/groups" })],
  ["a path below /1.0", (_, s) => new ApiResource(s, "x", { collection: "a/../instances" })],
  ["spec.config: Expected", (_, s) => new ApiResource(s, "x", { collection: "a", spec: { config: [] } })],
  ["from `copyOf` or from `iso`", (_, s) => new Volume(s, "x", { pool: "p", copyOf: "v", iso: import.meta.filename })],
])("reports %s", (message, fill) => {
  const withoutLines = (error: Error) => error.message.replace(/ \(\S+:\d+[^)]*\)/g, "");
  expect(() => {
    try {
      resourcesOf(fill);
    } catch (error) {
      throw new Error(withoutLines(error as Error));
    }
  }).toThrow(message);
});

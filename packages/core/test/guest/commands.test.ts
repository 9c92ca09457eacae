import { execFileSync } from "node:child_process";
import { CloudInit, GuestCommand, type GuestCommandProps, GuestFile, Quote, Secret } from "@lxdcdk/core";
import { Construct } from "constructs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { synthesized } from "./support.js";

const command = ["true"];
const fileAt = (scope: Construct, id: string) => new GuestFile(scope, id, { path: `/${id}`, content: "" });
const one = (props: GuestCommandProps) => synthesized((container) => new GuestCommand(container, "run", props));

describe("a command", () => {
  test("waits for what is declared before it, and holds back what follows", () => {
    const { resources } = synthesized((container) => {
      fileAt(container, "z");
      fileAt(container, "y");
      new GuestCommand(container, "run", { command });
      fileAt(container, "a");
    });
    const waits = (id: string) => resources[id]!.dependsOn!.filter((path) => path !== "s/c");
    expect(["z", "y", "run", "a"].map(waits)).toEqual([[], [], ["s/c/y", "s/c/z"], ["s/c/run"]]);
  });

  test("yields to an order that the app gives", () => {
    const { resources } = synthesized((container) => {
      const run = new GuestCommand(container, "run", { command });
      run.node.addDependency(fileAt(container, "later"));
    });
    expect(resources.later!.dependsOn).toEqual(["s/c"]);
  });

  test("is triggered by resources, by groups of them, by cloud-init and by values", () => {
    const { resources } = synthesized((container) => {
      const group = new Construct(container, "group");
      fileAt(group, "a");
      const init = new CloudInit(container, "init", { userData: { hostname: "x" } });
      new GuestCommand(container, "run", { command, triggers: [group, init, fileAt(container, "b"), { version: 2 }] });
    });
    expect(resources.run).toMatchObject({
      triggers: ["s/c", "s/c/b", "s/c/group/a"],
      spec: { values: [["/a"], { version: 2 }] },
    });
  });

  test("warns of a secret among its arguments, and not of one in its environment", () => {
    const secret = Secret.fromEnv("X");
    expect(one({ command: ["login", secret] }).warnings).toMatchObject([{ field: "command" }]);
    expect(one({ command, environment: { X: secret } }).warnings).toEqual([]);
  });

  test.each<[GuestCommandProps, RegExp]>([
    [{ command: [] }, /command/],
    [{ command: "ls -l" as never }, /command/],
    [{ command: [""] }, /name of the program is empty/],
    [{ command: ["a\0b"] }, /no NUL/],
    [{ command, cwd: "srv" }, /absolute path/],
    [{ command, timeout: 0 }, /timeout/],
    [{ command, environment: { "A=B": "c" } }, /cannot be named "A=B"/],
    [{ command, triggers: [Secret.fromEnv("X")] }, /secret cannot be a trigger/],
  ])("is refused with its cause (%#)", (props, cause) => expect(() => one(props)).toThrow(cause));
});

test("a shell reads any quoted text back as it was", () => {
  const words = fc.sample(fc.string({ unit: fc.constantFrom(..."'\"\\$`!*;# \n\té日-a") }), { seed: 1, numRuns: 300 });
  const script = `printf '%s\\0' ${words.map(Quote.shell).join(" ")}`;
  expect(execFileSync("sh", ["-c", script], { encoding: "utf8" }).split("\0").slice(0, -1)).toEqual(words);
});

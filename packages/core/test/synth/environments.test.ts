import { describe, expect, it } from "vitest";
import {
  App,
  Aspects,
  CloudInit,
  Container,
  Context,
  GuestFile,
  isDeployTimeValue,
  Network,
  Project,
  ProjectScope,
  Secret,
  Stack,
  Stage,
  StoragePool,
  Volume,
} from "../../src/index.js";
import { synthesize } from "../../src/synth/index.js";
import { manifestOf, problemsIn, reportOf, resourceOf, synthesisOf } from "./support.js";

describe("a stage", () => {
  const shop = (stack: Stack) =>
    new Container(stack, "web", { environment: { NET: new Network(stack, "br0").ipv4Cidr } });

  it("gives the manifest of stacks that are named and placed by hand", () => {
    const [staged, plain] = [new App(), new App()];
    const prod = new Stage(staged, "prod", { remote: "paris", project: "prod", protect: true });
    shop(new Stack(prod, "shop"));
    shop(new Stack(prod, "blog", { project: "blog", protect: false }));
    shop(new Stack(new Stage(staged, "dev"), "shop"));
    shop(new Stack(plain, "prod-shop", { remote: "paris", project: "prod", protect: true }));
    shop(new Stack(plain, "prod-blog", { remote: "paris", project: "blog" }));
    shop(new Stack(plain, "dev-shop"));
    expect(synthesize(staged).manifest).toEqual(synthesize(plain).manifest);
    expect(synthesize(staged).sourceOf("prod-shop/web")).toMatch(/environments.test.ts:\d+/);
  });

  it("has its own context and aspects", () => {
    const app = new App({ context: { size: "small" } });
    const [prod, dev] = [new Stage(app, "prod"), new Stage(app, "dev")];
    prod.node.setContext("size", "large");
    const stacks = [prod, dev].map((stage) => new Stack(stage, "shop"));
    const visited: string[] = [];
    Aspects.of(prod).add({ visit: (it) => void (Stack.is(it) && visited.push(it.name)) });
    synthesize(app);
    expect([visited, stacks.map((it) => Context.of(it).string("size"))]).toEqual([["prod-shop"], ["large", "small"]]);
  });

  it("cannot give two stacks one name, or be anywhere but in the app", () => {
    const twice = (_: Stack, app: App) => [new Stack(app, "a-b"), new Stack(new Stage(app, "a"), "b")];
    expect(reportOf(twice)).toEqual([expect.stringContaining('Another stack has the name "a-b"')]);
    expect(reportOf((stack) => new Stage(stack, "a"))).toEqual([expect.stringContaining("directly inside an App")]);
  });
});

it("a project scope places all under it that names no project", () => {
  const { stacks } = manifestOf((stack) => {
    const scope = new ProjectScope(stack, "acme", { project: new Project(stack, "project", { name: "acme" }) });
    new GuestFile(new Container(scope, "in"), "file", { path: "/a", content: "" });
    new GuestFile(new Container(scope, "out", { project: "other" }), "file", { path: "/a", content: "" });
    new Volume(new ProjectScope(scope, "inner", { project: "inner" }), "data", {
      pool: new StoragePool(scope, "pool", { driver: "dir" }),
    });
  });
  expect(Object.fromEntries(stacks[0]!.resources.map(({ path, project }) => [path, project]))).toEqual({
    "s/acme/in": "acme",
    "s/acme/in/file": "acme",
    "s/acme/out": "other",
    "s/acme/out/file": "other",
    "s/acme/inner/data": "inner",
  });
});

it("what is referred to by name under a project scope is read in that project", () => {
  const { spec } = resourceOf((stack) => {
    const scope = new ProjectScope(stack, "acme", { project: "acme" });
    new Container(stack, "it", { description: Container.fromName(scope, "db").configValue("user.role") });
  });
  expect(spec.description).toMatchObject({ of: { name: "db", project: "acme" } });
});

it("context values have types and defaults, and tryGetContext gives them as they came", () => {
  const app = new App({ context: { ha: "false", replicas: "3", debug: true, env: "qa" } });
  const context = Context.of(new Stack(app, "s"));
  expect([
    context.boolean("ha", true),
    context.boolean("debug"),
    context.number("replicas", 1),
    context.number("port", 80),
  ]).toEqual([false, true, 3, 80]);
  expect(app.node.tryGetContext("ha")).toBe("false");
  const mistakes = [
    () => context.number("ha", 1),
    () => context.string("region"),
    () => context.oneOf("env", ["dev", "prod"], "dev"),
  ];
  expect(mistakes.flatMap((read) => problemsIn(read).map(({ message }) => message))).toEqual([
    'The context value "ha" must be a number, but is "false".',
    'The context value "region" must be text, but is not set.',
    'The context value "env" must be one of "dev", "prod", but is "qa".',
  ]);
});

it("a library can tell a deploy-time value", () => {
  const { ipv4Address } = new Container(new Stack(new App(), "s"), "db");
  expect([ipv4Address, `http://${ipv4Address}`, Secret.fromEnv("A"), "10.0.0.1", 3].map(isDeployTimeValue)).toEqual([
    true,
    true,
    true,
    false,
    false,
  ]);
});

it("synthesis warns of keys and values that its table does not know, but not of the user's own", () => {
  const config = { "limits.ram": "1GiB", "limits.memory.enforce": "hrad", "user.ram": "1", "environment.A": "1" };
  expect(synthesisOf((stack) => new Container(stack, "it", { config })).keyWarnings).toMatchObject([
    { field: "config.limits.ram", mend: 'Did you mean "limits.memory"?' },
    { message: 'Expected "hard" or "soft", but got "hrad".' },
  ]);
});

it("a word that is cut short is suggested before one that is merely close", () => {
  const userData = { users: [{ name: "ana", home: "/srv" }] } as any;
  const report = reportOf((stack) => new CloudInit(new Container(stack, "it"), "users", { userData }));
  expect(report).toEqual([expect.stringContaining('Did you mean "homedir"?')]);
});

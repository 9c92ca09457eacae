import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { App, Container, type ContainerProps, Profile, Stack, Volume } from "@lxdcdk/core";
import { Construct } from "constructs";
import { afterAll, afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { planBetween, type ResourcePattern, readSnapshot, synth } from "../src/testing/index.js";

function shop(db: ContainerProps = {}) {
  const stack = new Stack(new App(), "shop");
  const base = new Profile(stack, "base", { limits: { cpu: 2 }, rootDisk: { pool: "default" } });
  const mounts = { data: { volume: new Volume(stack, "data", { pool: "default" }), path: "/data" } };
  const database = new Container(stack, "db", { image: "debian", profiles: [base], limits: { cpu: 4 }, mounts, ...db });
  const environment = { DB: `pg://${database.ipv4Address}`, MOTD: "two\nlines: é\n" };
  new Container(stack, "web", { image: "debian", profiles: ["default", base], environment });
  return Object.assign(stack, { database });
}

describe("finding resources", () => {
  const stack = shop();
  const app = synth(stack);

  test.each<[ResourcePattern, string[]]>([
    [{}, ["base", "data", "db", "web"]],
    [{ kind: "instance" }, ["db", "web"]],
    [{ name: /^d/g }, ["data", "db"]],
    [{ spec: { config: { "limits.cpu": 4 } } }, ["db"]],
    [{ spec: { config: { "limits.cpu": (cpu) => Number(cpu) >= 2 } } }, ["base", "db"]],
    [{ spec: { config: { "limits.cpu": undefined } } }, ["data", "web"]],
    [{ spec: { profiles: ["base"] } }, ["db"]],
    [{ spec: { profiles: ["base", "default"] } }, []],
    [{ spec: { devices: { data: {} } } }, ["db"]],
    [{ spec: { config: { "environment.DB": `pg://${stack.database.ipv4Address}` } } }, ["web"]],
    [{ spec: { config: { "environment.DB": `pg://${stack.database.ipv6Address}` } } }, []],
  ])("by the pattern %#", (pattern, names) => {
    expect(app.find(pattern).map(({ name }) => name)).toEqual(names);
    app.assertCount(pattern, names.length);
  });

  test("a failure shows the nearest candidates, and how each differs", () => {
    expect(app.assertHas({ name: "db" }).path).toBe("shop/db");
    expect(() => app.assertHas({ kind: "instance", spec: { config: { "limits.cpu": 2 } } })).toThrow(
      [
        "The nearest that do not match:",
        "  shop/db",
        "    spec.config.limits.cpu: expected 2, found '4'",
        "  shop/web",
        "    spec.config.limits.cpu: expected 2, found nothing",
        "  shop/base",
        "    kind: expected 'instance', found 'profile'",
      ].join("\n"),
    );
  });

  test("a wrong count lists what matched", () => {
    expect(() => app.assertCount({ kind: "instance" }, 1)).toThrow(/but found 2\.\n {2}shop\/db\n {2}shop\/web$/);
    expect(() => app.assertCount({ kind: "volume" }, 2)).toThrow("The nearest");
  });

  test("a pattern that could never match is refused", () => {
    expect(() => app.assertCount({ config: {} } as any, 0)).toThrow("Config and devices are in spec");
    expect(() => app.assertCount({ kind: "container" }, 0)).toThrow('{ kind: "instance"');
  });
});

test("synth reports what the command line would", () => {
  expect(() => synth(shop({ limits: { memory: "lots" } }))).toThrow(/shop\/db limits.memory \(.*testing.test.ts:\d+\)/);
  expect(synth(shop({ config: { "limits.memroy": 1 } })).warnings).toMatchObject([{ path: "shop/db" }]);
});

describe("a snapshot", () => {
  const root = mkdtempSync(join(tmpdir(), "lxdcdk-snapshot-"));
  const app = synth(shop());
  let file: string;
  beforeEach(() => {
    file = join(mkdtempSync(join(root, "test-")), "new folder/app.yaml");
    vi.stubEnv("CI", "").stubEnv("UPDATE_SNAPSHOTS", "");
  });
  afterEach(() => vi.unstubAllEnvs());
  afterAll(() => rmSync(root, { recursive: true }));

  test("is written once, and then shows a change as a diff", () => {
    app.assertSnapshot(pathToFileURL(file));
    const changed = synth(shop({ limits: { cpu: 8 } }));
    expect(() => changed.assertSnapshot(file)).toThrow(/- +limits.cpu: "4"\n\+ +limits.cpu: "8"/);
    expect(readFileSync(file, "utf8")).toBe(synth(shop()).toYaml());
    vi.stubEnv("UPDATE_SNAPSHOTS", "1");
    changed.assertSnapshot(file);
    expect(readSnapshot(file).manifest).toEqual(changed.manifest);
  });

  test("that is missing fails in CI", () => {
    vi.stubEnv("CI", "true");
    expect(() => app.assertSnapshot(file)).toThrow("There is no snapshot");
    expect(existsSync(file)).toBe(false);
  });

  test("may be saved by an editor, but not damaged", () => {
    app.assertSnapshot(file);
    const saved = `\ufeff# Reviewed\n\n${app.toYaml().replaceAll('"', "'")}`.replaceAll("\n", "\r\n");
    for (const variant of [saved, JSON.stringify(app.manifest)]) {
      writeFileSync(file, variant);
      app.assertSnapshot(file);
    }
    writeFileSync(file, "stacks: [");
    expect(() => app.assertSnapshot(file)).toThrow(`Cannot read the snapshot ${file}`);
  });
});

describe("the plan between two versions", () => {
  test("is empty for the same app", () => {
    const plan = planBetween(synth(shop()), shop());
    plan.assertNoChanges();
    expect(String(plan)).toBe("No changes.\n");
  });

  test.each<[ContainerProps, string, any]>([
    [{ limits: { cpu: 8 } }, "live", "none"],
    [{ privileged: true }, "next-boot", "interrupt"],
    [{ name: "renamed" }, "restart", "next-boot"],
    [{ image: "alpine" }, "data-loss", "restart"],
  ])("for %j is %s", (props, impact: any, milder) => {
    const plan = planBetween(shop(), shop(props));
    plan.assertImpactAtMost(impact);
    expect(() => plan.assertImpactAtMost(milder)).toThrow(new RegExp(`shop/db.*${impact}`));
    expect(() => plan.assertNoChanges()).toThrow("Expected no changes");
  });

  test("tells a safe refactoring from one that loses data", () => {
    const version = (group: string, props: ContainerProps) => {
      const stack = new Stack(new App(), "shop");
      new Container(new Construct(stack, group), "db", { image: "debian", ...props });
      return stack;
    };
    planBetween(version("old", {}), version("new", { name: "old-db" })).assertNoChanges();
    expect(() => planBetween(version("old", {}), version("new", {})).assertImpactAtMost("restart")).toThrow(/delete/);
  });

  test("refuses an impact that does not exist", () => {
    expect(() => planBetween(shop(), shop()).assertImpactAtMost("low" as any)).toThrow("is not an impact");
  });
});

import fc from "fast-check";
import { expect, test } from "vitest";
import {
  App,
  Container,
  Network,
  Output,
  Profile,
  Project,
  Secret,
  Stack,
  StoragePool,
  VirtualMachine,
  Volume,
} from "../../src/index.js";
import { parseManifest, serializeManifest } from "../../src/manifest/index.js";
import { synthesize } from "../../src/synth/index.js";
import { type Define, manifestOf, problemsIn, SEEDED } from "./support.js";

test("equal meaning gives equal bytes", () => {
  const containers = fc.uniqueArray(
    fc.record({
      id: fc.stringMatching(/^[a-zA-Z][a-z\d]{0,3}$/),
      stack: fc.constantFrom("a", "B"),
      cpu: fc.integer({ min: 1, max: 8 }),
      environment: fc.dictionary(fc.string({ minLength: 1 }), fc.oneof(fc.string(), fc.integer(), fc.boolean())),
      ignoreChanges: fc.subarray(["image", "limits.*", "profiles"]),
    }),
    { selector: ({ id }) => id },
  );
  const property = fc.property(containers, (containers) => {
    const typed = new App();
    const typedStacks = { a: new Stack(typed, "a"), B: new Stack(typed, "B") };
    const network = new Network(typedStacks.a, "network");
    for (const { id, stack, cpu, environment, ignoreChanges } of containers) {
      const nics = { eth0: { network } };
      new Container(typedStacks[stack], id, { limits: { cpu }, environment, ignoreChanges, nics });
    }

    const raw = new App();
    const rawStacks = { B: new Stack(raw, "B"), a: new Stack(raw, "a") };
    for (const { id, stack, cpu, environment, ignoreChanges } of containers.toReversed()) {
      const variables = Object.entries(environment).map(([key, value]) => [`environment.${key}`, String(value)]);
      new Container(rawStacks[stack], id, {
        name: id,
        profiles: ["default"],
        protect: false,
        ignoreChanges: ignoreChanges.toReversed(),
        devices: { eth0: { network: "network", type: "nic" } },
        config: Object.fromEntries(variables.toReversed()),
        waitFor: {},
      }).addOverride(["config", "limits.cpu"], cpu);
    }
    new Network(rawStacks.a, "network", { config: {} });

    expect(JSON.stringify(synthesize(raw).manifest)).toBe(JSON.stringify(synthesize(typed).manifest));
  });
  fc.assert(property, SEEDED);
});

/** Anything but an `LxdcdkError` or a manifest that reads back the same is a fault. */
function expectManifestOrErrors(define: Define): void {
  let manifest: ReturnType<typeof manifestOf> | undefined;
  const problems = problemsIn(() => {
    manifest = manifestOf(define);
  });
  for (const problem of problems)
    expect(problem).toMatchObject({ path: expect.any(String), source: expect.any(String) });
  if (!manifest) return;
  const text = serializeManifest(manifest);
  expect(serializeManifest(parseManifest(text))).toBe(text);
}

const COMMON = "name description config project removalPolicy protect ignoreChanges drift movedFrom";
const SETTINGS = `${COMMON} limits environment rootDisk nics mounts proxies devices`;
const INSTANCE = `${SETTINGS} image copyOf profiles ephemeral running target waitFor stopTimeout`;
const INNER =
  "type kind name source pool volume path network config size cpu address ipv4 command eth0 $token __proto__";
const key = fc.constantFrom(...INNER.split(" "));

const leaf = fc.oneof(
  fc.constantFrom<unknown>("a", "nic", "disk", "volume", "", "a/b", Secret.fromEnv("X"), 1, 0, -1, true, false),
  fc.constantFrom<unknown>(null, undefined, Number.NaN, 1n, Symbol("s"), () => 1, new Date(0), new Map(), [], {}),
);
const { value: anything } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    leaf,
    fc.array(tie("value"), { maxLength: 2 }),
    fc.dictionary(key, tie("value"), { maxKeys: 2 }),
  ),
}));

test.each<[string, any, string, object]>([
  ["Container", Container, `${INSTANCE} privileged`, {}],
  ["VirtualMachine", VirtualMachine, INSTANCE, {}],
  ["Profile", Profile, SETTINGS, {}],
  ["Network", Network, `${COMMON} type ipv4 ipv6 acls tunnels parent uplink vlan memberConfig`, {}],
  ["Volume", Volume, `${COMMON} pool size contentType target copyOf`, { pool: "p" }],
  ["StoragePool", StoragePool, `${COMMON} driver source size memberConfig`, { driver: "dir" }],
  ["Project", Project, `${COMMON} features limits restricted`, {}],
  ["Output", Output, "value name description sensitive", { value: 1 }],
])("any properties of a %s give a sound manifest or placed errors", (_, Type, names, required) => {
  const some = fc.dictionary(fc.constantFrom(...names.split(" ")), anything, { maxKeys: 2 });
  const props = fc.oneof({ arbitrary: some.map((it) => ({ ...required, ...it })), weight: 9 }, leaf);
  const property = fc.property(props, (props) =>
    expectManifestOrErrors((s) => {
      const it = new Type(s, "it", props);
      new Output(s, "reads", { value: [it.ipv4Address ?? null, it.ipv4Cidr ?? null] });
    }),
  );
  fc.assert(property, { ...SEEDED, numRuns: 700 });
});

test("any properties of a Stack give a sound manifest or placed errors", () => {
  const property = fc.property(fc.dictionary(fc.constantFrom("remote", "project"), anything), (props) =>
    expectManifestOrErrors((_, app) => new Container(new Stack(app, "t", props), "it")),
  );
  fc.assert(property, SEEDED);
});

test("any overrides give a sound manifest or placed errors", () => {
  const first = fc.constantFrom("config", "devices", "profiles", "description", "type", "other");
  const path = fc.tuple(first, fc.array(fc.oneof(key, fc.nat(2)), { maxLength: 2 })).map((steps) => steps.flat());
  const property = fc.property(fc.array(fc.tuple(path, anything), { maxLength: 2 }), (overrides) =>
    expectManifestOrErrors((s) => {
      const it = new Container(s, "it", { nics: { eth0: { network: "br0" } } });
      for (const [path, value] of overrides) it.addOverride(path, value as any);
      new Output(s, "reads", { value: it.ipv4Address });
    }),
  );
  fc.assert(property, { ...SEEDED, numRuns: 700 });
});

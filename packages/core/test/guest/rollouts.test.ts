import { Construct } from "constructs";
import { expect, it } from "vitest";
import {
  Container,
  GuestCommand,
  HealthCheck,
  Profile,
  Rollout,
  type RolloutProps,
  Secret,
  Stack,
} from "../../src/index.js";
import { parseManifest } from "../../src/manifest/index.js";
import { type Define, manifestOf, reportOf, resourceOf } from "../synth/support.js";

const web = (scope: Construct, id = "web", props = {}) => new Container(scope, id, { image: "busybox", ...props });
const rollout =
  (props: (member: Container, stack: Stack) => Partial<RolloutProps<any>>): Define =>
  (stack) => {
    const member = web(stack);
    new Rollout(stack, "all", { members: [member], ...props(member, stack) });
  };
const TRUE = { command: ["true"] };

it("writes a rollout with its members in order, and a hook for each", () => {
  const manifest = manifestOf((stack) => {
    const [proxy, group] = [web(stack, "proxy"), new Construct(stack, "a")];
    web(group);
    new Rollout<Construct>(stack, "all", {
      members: [web(stack, "z"), group],
      batch: 2,
      before: ({ node }) => ({ instance: proxy, command: ["drain", node.id], environment: { WAIT: 5 } }),
    });
  });
  const before = (id: string) => [
    { instance: "s/proxy", spec: { command: ["drain", id], config: { "environment.WAIT": "5" } } },
  ];
  const members = [
    { path: "s/z", before: before("z") },
    { path: "s/a", before: before("a") },
  ];
  expect(manifest.stacks[0]?.rollouts).toEqual([{ path: "s/all", batch: 2, members }]);
  expect(parseManifest(JSON.stringify(manifest))).toEqual(manifest);
});

it("leaves the manifest as it is for the defaults of the properties of a release", () => {
  const define = (instance: object, command: object) => (stack: Stack) =>
    new GuestCommand(web(stack, "web", instance), "it", { ...TRUE, ...command });
  const plain = manifestOf(define({}, {}));
  expect(manifestOf(define({ allowRestart: false, disposable: false }, { impact: "live" }))).toStrictEqual(plain);
  const { spec } = resourceOf(define({}, { impact: "interrupt", onFailure: ["dmesg"] }), "s/web/it");
  expect(spec).toEqual(plain.stacks[0]?.resources[1]?.spec);
});

it.each<[string, Define]>([
  ["s/all batch: Expected a whole number, 1 or more, but got 0.", rollout(() => ({ batch: 0 }))],
  ["s/all batch: Expected a whole number, 1 or more, but got 1.5.", rollout(() => ({ batch: 1.5 }))],
  ["s/all members.0: Expected an instance, or a construct", rollout(() => ({ members: ["web"] }))],
  ["s/all members: s/web is already a member of s/all.", rollout((it) => ({ members: [it, it] }))],
  [
    "s/web is already a member of s/first.",
    rollout((it, stack) => void new Rollout(stack, "first", { members: [it] }) ?? {}),
  ],
  ["s/web is inside s, which is already a member", rollout((it, stack) => ({ members: [stack, it] }))],
  ["s/p is no instance, and has none in it.", rollout((_, stack) => ({ members: [new Profile(stack, "p")] }))],
  [
    "t/web is not in this rollout's stack.",
    (stack, app) => new Rollout(stack, "all", { members: [web(new Stack(app, "t"))] }),
  ],
  ["s/all before: Expected a function", rollout(() => ({ before: TRUE as never }))],
  ["s/all after.command: This property is required.", rollout(() => ({ after: () => ({}) as never }))],
  [
    "s/all before.instance: The hook has nowhere to run",
    rollout((_, stack) => ({ members: [stack], before: () => TRUE })),
  ],
  [
    "s/all after.instance: s/proxy is declared stopped.",
    rollout((_, stack) => ({ after: () => ({ ...TRUE, instance: web(stack, "proxy", { running: false }) }) })),
  ],
  [
    "s/web/up: This cannot pass, because s/web is declared stopped.",
    (stack) => new HealthCheck(web(stack, "web", { running: false }), "up", TRUE),
  ],
  [
    "A health check cannot hold a secret",
    (stack) => new HealthCheck(web(stack), "up", { ...TRUE, environment: { P: Secret.fromEnv("P") } }),
  ],
  [
    "A health check cannot be a trigger",
    (stack) => {
      const instance = web(stack);
      new GuestCommand(instance, "it", { ...TRUE, triggers: [new HealthCheck(instance, "up", TRUE)] });
    },
  ],
  [
    's/web/it impact: Expected "none" or "live"',
    (stack) => new GuestCommand(web(stack), "it", { ...TRUE, impact: "big" as never }),
  ],
  [
    "s/web/it onFailure: Expected a list",
    (stack) => new GuestCommand(web(stack), "it", { ...TRUE, onFailure: "dmesg" as never }),
  ],
  ["cannot be both protected and disposable", (stack) => web(stack, "web", { protect: true, disposable: true })],
])("reports: %s", (message, define) => {
  expect(reportOf(define)).toEqual([expect.stringContaining(message)]);
});

import {
  GuestCommand,
  GuestFile,
  Network,
  NetworkAcl,
  NetworkForward,
  Output,
  Project,
  Secret,
  Stack,
  StoragePool,
  Volume,
} from "@lxdcdk/core";
import { expect, it } from "vitest";
import { renderMarkdown } from "../packages/cli/src/render/markdown.js";
import { renderPlan } from "../packages/cli/src/render/plan.js";
import { paint } from "../packages/cli/src/render/text.js";
import { historyName } from "../packages/lxd/src/model/history.js";
import { type Define, Deployer } from "./support/deployer.js";
import { failuresOf } from "./support/guest.js";
import { describeServers } from "./support/servers.js";
import { container } from "./support/shortcuts.js";

const withConfig = (config: Record<string, string>): Define => container("it", { config });
const withDevice = (extra: any): Define => container("it", { devices: { extra } });

const MISTAKES: [string, Define, RegExp][] = [
  ["an unknown key", withConfig({ "limits.ram": "1GiB" }), /has no key "limits.ram". Did you mean "limits.memory"/],
  ["a machine's key", withConfig({ "security.secureboot": "false" }), /Only a virtual machine/],
  ["a wrong word", withConfig({ "limits.memory.enforce": "hrad" }), /Expected "hard" or "soft"/],
  ["a wrong expiry", withConfig({ "snapshots.expiry": "7 days" }), /such as "7d"/],
  [
    "a proxy with no protocol",
    withDevice({ type: "proxy", listen: "0.0.0.0:80", connect: "tcp:127.0.0.1:80" }),
    /"tcp:0.0.0.0:80"/,
  ],
  ["a macvlan with no parent", withDevice({ type: "nic", nictype: "macvlan" }), /needs "parent"/],
  ["a mistyped driver", (stack) => new StoragePool(stack, "it", { driver: "zsf" }), /Did you mean "zfs"/],
  [
    "a mistyped NIC",
    (stack) => container("it", { environment: { DB: container("db")(stack).ipv4AddressOf("eht0") } })(stack),
    /no NIC "eht0". Did you mean "eth0"/,
  ],
  [
    "an OVN subject on a bridge",
    (stack) =>
      new Network(stack, "it0", {
        acls: [new NetworkAcl(stack, "acl", { ingress: [{ action: "allow", source: "@external" }] })],
      }),
    /only on OVN/,
  ],
  [
    "what a restricted project blocks",
    (stack) =>
      container("it", {
        project: new Project(stack, "tenant", { restricted: true }),
        rootDisk: { pool: "default" },
        config: { "security.nesting": true },
      })(stack),
    /restricted.containers.nesting/,
  ],
];

describeServers("checking and reviewing", (server) => {
  const deployer = (name: string, env = {}, app?: string) =>
    new Deployer({ env: { ...server.sandbox.env, ...env } }, name, {}, app);
  const shown = async (app: Deployer, define: Define) => paint(renderPlan(await app.plan(define)));

  it.concurrent.each(MISTAKES)("the plan refuses %s", async (_, define, message) => {
    await expect(deployer("wrong").plan(define)).rejects.toThrow(message);
  });

  it.concurrent("a doubt is a warning, which passes unless the plan is strict", async () => {
    const define: Define = (stack) =>
      new Output(stack, "address", { value: container("doubt")(stack).ipv4AddressOf("eth9") });
    const plan = await deployer("doubt").plan(define);
    expect(renderMarkdown(plan, { flags: "--restart doubt/doubt" })).toMatch(
      /will need.*--restart doubt\/doubt.*warning: doubt output address/s,
    );
    await expect(deployer("doubt").plan(define, { strict: true })).rejects.toThrow('no NIC "eth9"');
    await expect(deployer("doubt").plan(define, { only: ["duobt"] })).rejects.toThrow("such as doubt");
  });

  it.concurrent("a field that the server drops fails every deploy", async () => {
    const app = deployer("dropped");
    const define: Define = (stack) => {
      new Volume(stack, "dropped", { pool: "default" }).addOverride(["tier"], "gold", { unchecked: true });
      const acl = new NetworkAcl(stack, "dropped-acl", { ingress: [{ action: "allow" }] });
      acl.addOverride(["ingress", 0, "rate"], "5/s", { unchecked: true });
    };
    for (const _ of ["create", "update"]) {
      expect(failuresOf(await app.attempt(define))).toEqual({
        "dropped/dropped": expect.stringContaining("did not store tier"),
        "dropped/dropped-acl": expect.stringContaining("did not store rate in ingress"),
      });
    }
  });

  it.concurrent("a list shows the items that change, and only an address as unknown", async () => {
    const app = deployer("lists");
    const version =
      (ports: number[], hasForward = false): Define =>
      (stack) => {
        new NetworkAcl(stack, "lists", {
          ingress: ports.map((destinationPort) => ({ action: "allow", protocol: "tcp", destinationPort })),
        });
        if (!hasForward) return;
        const network = new Network(stack, "lists0");
        const targetAddress = container("listed", { nics: { eth0: { network } } })(stack).ipv4Address;
        new NetworkForward(stack, "forward", {
          network,
          listenAddress: "10.84.0.1",
          ports: [{ listenPort: 80, targetAddress }],
        });
      };
    await app.deploy(version([22, 443]));
    const text = await shown(app, version([22, 80, 443], true));
    expect(text).toMatch(
      /~ ingress\n +\+ action: allow, protocol: tcp, destinationPort: 80\n +\(2 items unchanged\)\n/,
    );
    expect(text).toContain("+ listenPort: 80, protocol: tcp, targetAddress: (known during the deploy)");
  });

  it.concurrent("a file with a secret shows its other lines, from the last deployed template alone", async () => {
    const version =
      (level: string, password = Secret.fromEnv("PASSWORD")): Define =>
      (stack) => {
        const db = container("hush")(stack);
        new GuestFile(db, "conf", { path: "/conf", content: `level = ${level}\npassword = ${password}\n` });
        new GuestCommand(db, "login", { command: ["true", Secret.fromEnv("TOKEN")] });
      };
    await deployer("hush", { PASSWORD: "old-password", TOKEN: "old-token" }).deploy(version("info"));
    await server.sh("hush", "echo typed-by-hand >>/conf");
    const app = deployer("hush", { PASSWORD: "new-password", TOKEN: "new-token" });
    const text = await shown(app, version("debug"));
    expect(text).toMatch(/- │ level = info\n +\+ │ level = debug\n +│ password = \(secret\)\n/);
    expect(text).toMatch(/variable TOKEN does not run this command again.*--replace hush\/hush\/login/s);
    expect(text + JSON.stringify(await app.plan(version("debug")))).not.toMatch(/-password|-token|typed-by-hand/);
    for (const other of ["plain", Secret.fromEnv("TOKEN")])
      expect(await shown(app, version("debug", other))).not.toContain("level");

    await server.api("DELETE", `/1.0/profiles/${historyName("hush", "default")}`);
    expect(await shown(app, version("debug"))).not.toContain("level");
  });

  it.concurrent("a stack that has left the app gets a notice, and a heading names the project", async () => {
    await server.cli("project", "create", "staging");
    const app = new Deployer({ env: server.sandbox.env }, "stays", { project: "staging" }, "estate");
    const stays: Define = (stack) => new Volume(stack, "stays", { pool: "default" });
    const { plan } = await app.deploy((stack, all) => [
      stays(stack, all),
      new NetworkAcl(new Stack(all, "leaves"), "leaves"),
    ]);
    expect(paint(renderPlan(plan))).toMatch(/^Stack stays on \w+, in project staging$/m);
    const { notices } = await app.plan(stays, { noticeOtherStacks: true });
    expect(notices).toMatchObject([{ message: expect.stringMatching(/not in this app.*: "leaves"\.$/) }]);
  });
});

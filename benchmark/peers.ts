import { spawnSync } from "node:child_process";
import { realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "@lxdcdk/lxd/sandbox";
import type { Timed, Workshop } from "./workshop.js";

export const PHASES = ["create", "change", "destroy"] as const;
export type Phase = (typeof PHASES)[number];
/** A tool's way through each phase. */
export type Tool = (phase: Phase) => Promise<{ readonly seconds: number }>;

const PYTHON = "/usr/bin/python3";
const ON_THIS_MACHINE = { hosts: "localhost", connection: "local", gather_facts: false };
const BRIDGE = "network create benchbr0 ipv4.address=10.77.0.1/24 ipv6.address=none";

/** The server's own client, in a serial loop. */
export function clientLoop(workshop: Workshop, sandbox: Sandbox, count: number): Tool {
  const each = (...commands: string[]): string[] =>
    Array.from({ length: count }, (_, index) => commands.map((command) => command.replace("NAME", `c${index}`))).flat();
  const scripts = {
    create: [
      ...[BRIDGE, "profile create bench", "profile device add bench root disk path=/ pool=default"],
      ...["profile device add bench eth0 nic network=benchbr0"],
      ...each("launch busybox NAME --profile bench --config limits.memory=64MiB"),
    ],
    change: each("config set NAME limits.memory=96MiB"),
    destroy: [...each("stop NAME", "delete NAME"), "profile delete bench", "network delete benchbr0"],
  };
  const client = sandbox.server === "lxd" ? "lxc" : "incus";
  return (phase) =>
    workshop.time(["sh", "-ec", scripts[phase].map((line) => `${client} ${line}`).join("\n")], sandbox.env);
}

/** Ansible's LXD modules, where they are installed. They have none for networks, so the client makes the bridge. */
export function ansible(workshop: Workshop, sandbox: Sandbox, count: number): Tool | undefined {
  if (!hasAnsibleFor(sandbox)) return undefined;
  const url = `unix:${sandbox.socket}`;
  const loop = Array.from({ length: count }, (_, index) => `c${index}`);
  const containers = (settings: object) => ({
    "community.general.lxd_container": { url, name: "{{ item }}", ...settings },
    loop,
  });
  const running = (memory: string) =>
    containers({
      source: { type: "image", alias: "busybox" },
      profiles: ["bench"],
      config: { "limits.memory": memory },
    });
  const profile = (settings: object) => ({ "community.general.lxd_profile": { url, name: "bench", ...settings } });
  const devices = { root: { type: "disk", path: "/", pool: "default" }, eth0: { type: "nic", network: "benchbr0" } };
  const tasks = {
    create: [{ command: `lxc ${BRIDGE}` }, profile({ devices }), running("64MiB")],
    change: [running("96MiB")],
    destroy: [
      containers({ state: "absent" }),
      profile({ state: "absent" }),
      { command: "lxc network delete benchbr0" },
    ],
  };
  return (phase) => runPlays(workshop, sandbox, [{ ...ON_THIS_MACHINE, tasks: tasks[phase] }]);
}

/** Ansible's play for `apps/services.ts`. busybox has no Python, so each container mounts this machine's. */
export function ansibleForServices(
  workshop: Workshop,
  sandbox: Sandbox,
  count: number,
  files: readonly string[],
): (() => Promise<Timed>) | undefined {
  if (!hasAnsibleFor(sandbox)) return undefined;
  const loop = Array.from({ length: count }, (_, index) => `c${index}`);
  const mounts = { "/usr/lib": "/usr/lib", "/lib": "/usr/lib", "/lib64": "/usr/lib64", [PYTHON]: realpathSync(PYTHON) };
  const devices = Object.fromEntries(
    Object.entries(mounts).map(([path, source], index) => [
      `python${index}`,
      { type: "disk", path, source, readonly: "true" },
    ]),
  );
  const source = { type: "image", alias: "busybox" };
  const container = { url: `unix:${sandbox.socket}`, name: "{{ item }}", source, devices };
  const copy = { src: "conf/{{ item }}", dest: "/etc/{{ item }}", mode: "0644" };
  const plays = [
    { ...ON_THIS_MACHINE, tasks: [{ "community.general.lxd_container": container, loop }] },
    {
      ...{ hosts: "all", connection: "community.general.lxd", gather_facts: false },
      vars: { ansible_python_interpreter: PYTHON },
      tasks: [
        { copy, loop: files, notify: "reload" },
        { meta: "flush_handlers" },
        { command: "test -e /tmp/loaded", changed_when: false },
      ],
      handlers: [{ name: "reload", command: "touch /tmp/loaded" }],
    },
  ];
  return () => runPlays(workshop, sandbox, plays, "--inventory", `${loop.join(",")},`, "--forks", "16");
}

function hasAnsibleFor({ server }: Sandbox): boolean {
  return server === "lxd" && !spawnSync("ansible-playbook", ["--version"], { stdio: "ignore" }).error;
}

function runPlays(workshop: Workshop, sandbox: Sandbox, plays: readonly object[], ...flags: string[]): Promise<Timed> {
  writeFileSync(join(workshop.dir, "play.json"), JSON.stringify(plays));
  // About one `lxc exec` in a thousand never ends on LXD 5.0, though its command has. Ansible would wait for ever.
  const client = '#!/bin/sh\ntimeout --signal=KILL 15 /usr/bin/lxc "$@"\ncode=$?\n[ $code = 137 ] || exit $code\n';
  writeFileSync(join(workshop.dir, "lxc"), client, { mode: 0o755 });
  const PATH = `${workshop.dir}:${process.env.PATH}`;
  const env = { ...sandbox.env, PATH, ANSIBLE_PIPELINING: "1", LC_ALL: "C.UTF-8" };
  return workshop.time(["ansible-playbook", "play.json", ...flags], env);
}

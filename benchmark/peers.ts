import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "@lxdcdk/lxd/sandbox";
import type { Workshop } from "./workshop.js";

export const PHASES = ["create", "change", "destroy"] as const;
export type Phase = (typeof PHASES)[number];
/** A tool's way through each phase. */
export type Tool = (phase: Phase) => Promise<{ readonly seconds: number }>;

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
  if (sandbox.server !== "lxd" || spawnSync("ansible-playbook", ["--version"], { stdio: "ignore" }).error)
    return undefined;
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
  return (phase) => {
    const play = { hosts: "localhost", connection: "local", gather_facts: false, tasks: tasks[phase] };
    writeFileSync(join(workshop.dir, "play.json"), JSON.stringify([play]));
    return workshop.time(["ansible-playbook", "play.json"], {
      ...sandbox.env,
      ANSIBLE_PIPELINING: "1",
      LC_ALL: "C.UTF-8",
    });
  };
}

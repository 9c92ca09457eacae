import { type Sandbox, type SandboxServer, startSandbox } from "@lxdcdk/lxd/sandbox";
import { startProxy } from "../test/support/proxy.js";
import { printTable, Samples, seconds } from "./figures.js";
import { ansible, clientLoop, PHASES } from "./peers.js";
import type { Env, Workshop } from "./workshop.js";

export interface Settings {
  readonly workshop: Workshop;
  readonly servers: readonly SandboxServer[];
  readonly runs: number;
  readonly peers: boolean;
}

type Rows = (string | number)[][];

const DEPLOY_FLEET = ["deploy", "--yes", "--app", "fleet.ts"];
const DIFF_FLEET = ["diff", "--exit-code", "--app", "fleet.ts"];
export const DESTROY = ["destroy", "bench", "--yes"];

export async function onEachServer({ servers }: Settings, measure: (sandbox: Sandbox) => Promise<Rows>): Promise<Rows> {
  const rows: Rows = [];
  for (const server of servers) {
    const sandbox = await startSandbox({ server });
    rows.push(...(await measure(sandbox).finally(() => sandbox.stop())).map((row) => [server, ...row]));
  }
  return rows;
}

/** Creates, changes and destroys 50 running containers. */
export async function lifecycle(settings: Settings): Promise<void> {
  const { workshop, runs } = settings;
  const count = 50;
  // The servers' own clients make a change with a PUT. lxdcdk sends a PATCH, so it is compared with both.
  const phases = ["create", "change", "patch", "destroy"] as const;
  const memory = { create: "64MiB", change: "96MiB", patch: "80MiB", destroy: "" };
  const rows = await onEachServer(settings, async (sandbox) => {
    const samples = new Samples();
    const tools = {
      floor: (phase: string) => workshop.floor(sandbox.socket, phase, count),
      lxdcdk: (phase: keyof typeof memory) => {
        const env = { ...sandbox.env, COUNT: String(count), MEMORY: memory[phase] };
        return workshop.lxdcdk(phase === "destroy" ? DESTROY : DEPLOY_FLEET, env);
      },
    };
    for (const phase of phases) await tools.lxdcdk(phase);
    for (let run = 0; run < runs; run++) {
      for (const name of run % 2 ? (["lxdcdk", "floor"] as const) : (["floor", "lxdcdk"] as const)) {
        for (const phase of phases) samples.add(`${name} ${phase}`, (await tools[name](phase)).seconds);
      }
    }
    const peers = { loop: clientLoop(workshop, sandbox, count), ansible: ansible(workshop, sandbox, count) };
    for (const [name, tool] of settings.peers ? Object.entries(peers) : []) {
      if (tool) for (const phase of PHASES) samples.add(`${name} ${phase}`, (await tool(phase)).seconds);
    }
    return phases.map((phase) => {
      const of = (tool: string): string => seconds(samples.median(`${tool} ${phase}`));
      const ratios = samples.ratios(`lxdcdk ${phase}`, `floor ${phase}`);
      const title = phase === "patch" ? "change, floor with PATCH" : phase;
      return [title, of("floor"), of("lxdcdk"), ...ratios, of("loop"), of("ansible")];
    });
  });
  const times = ["Floor", "lxdcdk", "Ratio", "Middle half", "Client loop", "Ansible"];
  printTable(["Server", `${count} containers`, ...times], rows);
}

/** An empty plan from `main.ts`, against one listing. */
export async function emptyPlan(settings: Settings): Promise<void> {
  const { workshop, runs } = settings;
  const diff = (env: Env) => workshop.lxdcdk(DIFF_FLEET, env);
  const rows = await onEachServer(settings, async (sandbox) => {
    const rows: Rows = [];
    for (const count of [10, 1000]) {
      const env = { ...sandbox.env, COUNT: String(count) };
      await workshop.lxdcdk(DEPLOY_FLEET, env);
      const proxy = await startProxy(sandbox);
      await diff({ ...env, ...proxy.env }).finally(() => proxy.close());
      const samples = new Samples();
      for (let run = 0; run < runs * 3; run++) {
        samples.add("floor", (await workshop.floor(sandbox.socket, "list")).seconds);
        samples.add("lxdcdk", (await diff(env)).seconds);
      }
      const times = ["floor", "lxdcdk"].map((name) => seconds(samples.median(name)));
      const memory = `${Math.round((await workshop.lxdcdkWithMemory(DIFF_FLEET, env)).megabytes)} MB`;
      rows.push([count, ...times, ...samples.ratios("lxdcdk", "floor"), proxy.requests.length, memory]);
    }
    return rows;
  });
  const times = ["Floor", "lxdcdk", "Ratio", "Middle half"];
  printTable(["Server", "Empty plan over", ...times, "Requests", "Peak memory"], rows);
}

/** A deploy to a server 50 ms away, and how many round trips it and a second, empty one wait for in a row. */
export async function distance(settings: Settings): Promise<void> {
  const { workshop, runs } = settings;
  const shapes = [
    { count: 4, depth: 4, concurrency: 16 },
    { count: 16, depth: 4, concurrency: 16 },
    { count: 64, depth: 4, concurrency: 16 },
    { count: 64, depth: 4, concurrency: 64 },
    { count: 4, depth: 16, concurrency: 16 },
  ];
  const rows = await onEachServer(settings, async (sandbox) => {
    const proxy = await startProxy(sandbox);
    const rows: Rows = [];
    for (const { count, depth, concurrency } of shapes) {
      const env = { COUNT: String(count), DEPTH: String(depth) };
      const deploy = ["deploy", "--yes", "--app", "layers.ts", "--concurrency", String(concurrency)];
      const deployAt = async (latency: number): Promise<number> => {
        proxy.reset();
        proxy.latency = latency;
        return (await workshop.lxdcdk(deploy, { ...env, ...proxy.env })).seconds;
      };
      const timeAt = (latency: number) => deployAt(latency).finally(() => workshop.lxdcdk(DESTROY, sandbox.env));
      const samples = new Samples();
      for (let run = 0; run < runs; run++) {
        samples.add("near", await timeAt(0));
        samples.add("far", await timeAt(50));
      }
      // A short delay hides behind the server's own work, so the count comes from two long ones.
      const tripsOf = async (time: typeof timeAt) => Math.round(((await time(800)) - (await time(300))) / 0.5);
      const [trips, requests] = [await tripsOf(timeAt), proxy.requests.length];
      await deployAt(0);
      const emptyTrips = await tripsOf(deployAt);
      await workshop.lxdcdk(DESTROY, sandbox.env);
      const times = ["near", "far"].map((name) => seconds(samples.median(name)));
      rows.push([count * depth, depth, concurrency, ...times, requests, trips, emptyTrips]);
    }
    await proxy.close();
    return rows;
  });
  const counts = ["Requests", "Round trips", "With nothing to do"];
  printTable(["Server", "Resources", "Depth", "Concurrency", "Nearby", "50 ms away", ...counts], rows);
}

import { type Sandbox, type SandboxServer, startSandbox } from "@lxdcdk/lxd/sandbox";
import { startProxy } from "../test/support/proxy.js";
import { printTable, ratio, Samples, seconds } from "./figures.js";
import { ansible, clientLoop, PHASES, type Tool } from "./peers.js";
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
  const rows = await onEachServer(settings, async (sandbox) => {
    const samples = new Samples();
    const floor: Tool = async (phase) => {
      const timed = await workshop.floor(sandbox.socket, phase, count);
      // The servers' own clients make a change with a PUT. lxdcdk sends a PATCH, so it is compared with both.
      if (phase === "change")
        samples.add("floor patch", (await workshop.floor(sandbox.socket, "patch", count)).seconds);
      return timed;
    };
    const lxdcdk: Tool = (phase) => {
      const env = { ...sandbox.env, COUNT: String(count), MEMORY: phase === "create" ? "64MiB" : "96MiB" };
      return workshop.lxdcdk(phase === "destroy" ? DESTROY : DEPLOY_FLEET, env);
    };
    const measure = async (tools: Record<string, Tool | undefined>): Promise<void> => {
      for (const [name, tool] of Object.entries(tools)) {
        if (tool) for (const phase of PHASES) samples.add(`${name} ${phase}`, (await tool(phase)).seconds);
      }
    };
    await measure({ warmUp: lxdcdk });
    for (let run = 0; run < runs; run++) await measure(run % 2 ? { lxdcdk, floor } : { floor, lxdcdk });
    if (settings.peers)
      await measure({ loop: clientLoop(workshop, sandbox, count), ansible: ansible(workshop, sandbox, count) });
    const [patch, ours] = [samples.median("floor patch"), samples.median("lxdcdk change")];
    const rows = PHASES.map((phase) => {
      const of = (tool: string): number => samples.median(`${tool} ${phase}`);
      const times = ["floor", "lxdcdk"].map(of).map(seconds);
      return [phase, ...times, ratio(of("lxdcdk"), of("floor")), seconds(of("loop")), seconds(of("ansible"))];
    });
    return [...rows, ["change, floor with PATCH", seconds(patch), seconds(ours), ratio(ours, patch), "-", "-"]];
  });
  printTable(["Server", `${count} containers`, "Floor", "lxdcdk", "Ratio", "Client loop", "Ansible"], rows);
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
        const [floor, ours] = [await workshop.floor(sandbox.socket, "list"), await diff(env)];
        samples.add("floor", floor.seconds);
        samples.add("lxdcdk", ours.seconds);
        // A shared machine changes its speed within seconds, so the two medians may come from different speeds.
        samples.add("ratio", ours.seconds / floor.seconds);
      }
      const times = ["floor", "lxdcdk"].map((name) => seconds(samples.median(name)));
      const memory = `${Math.round((await workshop.lxdcdkWithMemory(DIFF_FLEET, env)).megabytes)} MB`;
      rows.push([count, ...times, ratio(samples.median("ratio"), 1), proxy.requests.length, memory]);
    }
    return rows;
  });
  printTable(["Server", "Empty plan over", "Floor", "lxdcdk", "Ratio", "Requests", "Peak memory"], rows);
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

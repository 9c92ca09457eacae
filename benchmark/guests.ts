import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { printTable, ratio, Samples, seconds } from "./figures.js";
import { ansibleForServices } from "./peers.js";
import { DESTROY, onEachServer, type Settings } from "./servers.js";
import type { Timed, Workshop } from "./workshop.js";

const FILES = Array.from({ length: 10 }, (_, index) => `service${index}.conf`);
const APP = ["--app", "services.ts"];
const PHASES = ["First deploy", "Empty plan", "One changed file"] as const;

function writeFiles({ dir }: Workshop, content: string, names: readonly string[] = FILES): void {
  mkdirSync(join(dir, "conf"), { recursive: true });
  for (const name of names) writeFileSync(join(dir, "conf", name), content);
}

/** Fifty containers with files, a command and a check, beside Ansible. The changed file is in every container. */
export async function guests(settings: Settings): Promise<void> {
  const { workshop, runs } = settings;
  const count = 50;
  const rows = await onEachServer(settings, async (sandbox) => {
    const samples = new Samples();
    const measure = async (tool: string, run: (phase: (typeof PHASES)[number]) => Promise<Timed>): Promise<void> => {
      writeFiles(workshop, "port = 80\n".repeat(100));
      for (const phase of PHASES) {
        if (phase === "One changed file") writeFiles(workshop, "port = 81\n".repeat(100), FILES.slice(0, 1));
        samples.add(`${tool} ${phase}`, (await run(phase)).seconds);
      }
    };
    const env = { ...sandbox.env, COUNT: String(count) };
    for (let run = 0; run < runs; run++) {
      await measure("lxdcdk", (phase) =>
        workshop.lxdcdk([...(phase === "Empty plan" ? ["diff", "--exit-code"] : ["deploy", "--yes"]), ...APP], env),
      );
      await workshop.lxdcdk(DESTROY, env);
    }
    const play = settings.peers && ansibleForServices(workshop, sandbox, count, FILES);
    if (play) await measure("ansible", play);
    return PHASES.map((phase) => {
      const [ours, theirs] = [samples.median(`lxdcdk ${phase}`), samples.median(`ansible ${phase}`)];
      return [phase, seconds(ours), seconds(theirs), play ? ratio(theirs, ours) : "-"];
    });
  });
  printTable(["Server", `${count} containers with guest work`, "lxdcdk", "Ansible", "Times faster"], rows);
}

/** From a saved file until `watch --deploy` has put it in a guest, and until the whole deploy has ended. */
export async function watch(settings: Settings): Promise<void> {
  const { workshop, runs } = settings;
  const rows = await onEachServer(settings, async (sandbox) => {
    writeFiles(workshop, "");
    const child = spawn(process.execPath, ["node_modules/lxdcdk/bin/lxdcdk.js", "watch", "--deploy", ...APP], {
      cwd: workshop.dir,
      env: { ...process.env, ...sandbox.env, COUNT: "1" },
      stdio: ["ignore", "ignore", "pipe"],
    });
    const lines = createInterface(child.stderr)[Symbol.asyncIterator]();
    const endOfRun = async (): Promise<void> => {
      for (let line = await lines.next(); !line.done; line = await lines.next())
        if (line.value.startsWith("Watching for changes")) return;
      throw new Error("The watch has ended.");
    };
    const inGuest = join(sandbox.dir, "server/storage-pools/default/containers/c0/rootfs/etc", FILES[0] ?? "");
    const samples = new Samples();
    await endOfRun();
    for (let run = 0; run < runs * 3; run++) {
      // A person takes longer than this for the next edit.
      await setTimeout(2000);
      const savedAt = performance.now();
      writeFiles(workshop, `port = ${run}\n`, FILES.slice(0, 1));
      while (readFileSync(inGuest, "utf8") !== `port = ${run}\n`) await setTimeout(5);
      samples.add("guest", (performance.now() - savedAt) / 1000);
      await endOfRun();
      samples.add("end", (performance.now() - savedAt) / 1000);
    }
    child.kill();
    await once(child, "close");
    return [["guest", "end"].map((name) => seconds(samples.median(name)))];
  });
  printTable(["Server", "From a save to the guest", "To the end of the deploy"], rows);
}

// npm run benchmark -- [WORK…] [--runs N] [--server lxd|incus] [--no-peers]
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import type { SandboxServer } from "@lxdcdk/lxd/sandbox";
import { backups } from "./backups.js";
import { guests, watch } from "./guests.js";
import { distance, emptyPlan, lifecycle, type Settings } from "./servers.js";
import { scaling, synthesis } from "./synthesis.js";
import { Workshop } from "./workshop.js";

const WORK = new Map(
  Object.entries({ lifecycle, "empty-plan": emptyPlan, guests, watch, distance, backups, synthesis, scaling }),
);

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: "string", default: "5" },
    server: { type: "string", multiple: true, default: ["lxd", "incus"] },
    "no-peers": { type: "boolean" },
  },
});
const chosen = (positionals.length > 0 ? positionals : [...WORK.keys()]).map((name) => {
  const work = WORK.get(name);
  if (!work) throw new Error(`There is no work "${name}". Choose from: ${[...WORK.keys()].join(", ")}.`);
  return work;
});

const workshop = new Workshop();
const servers = values.server as SandboxServer[];
const settings: Settings = { workshop, servers, runs: Number(values.runs), peers: !values["no-peers"] };
try {
  await workshop.install();
  console.log(
    `Node ${process.versions.node}, ${cpus().length} × ${cpus()[0]?.model}. Medians of ${settings.runs} runs.`,
  );
  for (const work of chosen) await work(settings);
} finally {
  workshop.remove();
}

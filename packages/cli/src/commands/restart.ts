import type { Command } from "commander";
import { loadApp } from "../app/load.js";
import { withSources } from "../app/sources.js";
import { addWriteOptions, type GlobalOptions, type WriteOptions } from "../options.js";
import { confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";

export function define(command: Command): void {
  addWriteOptions(command)
    .description("restart instances one after another, and wait for the health checks of each")
    .argument("<paths...>", "construct paths or globs of instances, or of what they are in")
    .action((paths: string[]) => restart(paths, command.optsWithGlobals()));
}

function restart(paths: string[], options: GlobalOptions & WriteOptions): Promise<void> {
  return withEngine(options, async (engine) => {
    const app = await loadApp(options);
    const deployment = await withSources(app, engine.planRestart(app.manifest, paths, waiting(options)));
    await confirmAndApply({ deployment, plan: deployment.plan, app }, options);
  });
}

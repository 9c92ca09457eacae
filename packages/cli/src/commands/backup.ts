import type { Command } from "commander";
import { assetOf } from "../app/load.js";
import { addPath, addStackOptions, type StackOptions } from "../options.js";
import { shellWords, toned } from "../render/text.js";
import { stderr } from "../terminal.js";
import { confirmAndApply, waiting } from "../workflow/apply.js";
import { withEngine } from "../workflow/engine.js";
import { locateStacks } from "../workflow/locate.js";

interface BackupOptions extends StackOptions {
  readonly to: string;
  readonly only?: string[];
}

export function define(command: Command): void {
  addStackOptions(command)
    .description("export the stacks' instances and volumes into a folder, with the app")
    .requiredOption("--to <folder>", "a new or empty folder")
    .option("--only <path>", "only this construct path or glob, and the volumes that it mounts (repeatable)", addPath)
    .action((stacks: string[]) => backup(stacks, command.optsWithGlobals()));
  // A backup asks nothing. It still takes the flag, since scripts pass it.
  command.options.find(({ long }) => long === "--yes")?.hideHelp();
}

function backup(names: string[], options: BackupOptions): Promise<void> {
  return withEngine(options, async (engine) => {
    const { to, only, project } = options;
    const { stacks, app } = await locateStacks(engine, names, options);
    const isInApp = stacks.every(({ name }) => app?.manifest.stacks.some((stack) => stack.name === name));
    const manifest = app && isInApp && project === undefined ? app.manifest : await engine.deployedManifest(stacks);
    const assets = app && ((sha256: string): string => assetOf(app, sha256));
    const deployment = await engine.planBackup(manifest, {
      to,
      only,
      assets,
      stacks: stacks.map(({ name }) => name),
      ...waiting(options),
    });
    // A backup changes nothing that the stacks own, so it asks nothing.
    await confirmAndApply({ deployment, plan: deployment.plan }, { ...options, yes: true });
    if (process.exitCode) return stderr.print([[toned("alarm", `${to} holds no backup.`), " Run the command again."]]);
    stderr.print([
      [
        "To restore it: ",
        toned(
          "bold",
          shellWords(["lxdcdk", "deploy", ...stacks.map(({ name }) => name), "--app", to, "--restore-from", to]),
        ),
      ],
    ]);
  });
}

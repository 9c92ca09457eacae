import { existsSync } from "node:fs";
import { LxdcdkError, type Manifest } from "@lxdcdk/core/manifest";
import type { StackSelector } from "@lxdcdk/lxd";
import type { Command } from "commander";
import { DEFAULT_APP, type LoadedApp, loadApp } from "../app/load.js";
import { addWriteOptions, type GlobalOptions, type WriteOptions } from "../options.js";
import { renderProblems } from "../render/problems.js";
import { stderr } from "../terminal.js";

/** The flags that destroy and release share. */
export interface RemovalOptions extends GlobalOptions, WriteOptions {
  readonly all?: boolean;
  readonly project?: string;
}

export function addRemovalOptions(command: Command): Command {
  addWriteOptions(command)
    .argument("[stacks...]", "the names of the stacks")
    .option("--all", "all of the app's stacks");
  return addProjectOption(command);
}

export function addProjectOption(command: Command): Command {
  return command.option(
    "--project <name>",
    "the stacks' home project (default: as the app says, or wherever they are found)",
  );
}

/** Where the stacks live: as the app says if it can, and otherwise wherever the remote has them. */
export async function locateStacks(
  names: readonly string[],
  options: RemovalOptions,
): Promise<{ stacks: StackSelector[]; manifest?: Manifest; app?: LoadedApp }> {
  if (names.length > 0 === (options.all === true)) {
    throw new LxdcdkError({ message: "Either name the stacks, or give --all.", mend: "`lxdcdk ls` lists them." });
  }
  const app = await (options.all ? loadApp(options) : loadAnyApp(options));
  const manifest = app?.manifest;
  const declared = manifest?.stacks ?? [];
  const stacks = [...new Set(options.all ? declared.map((stack) => stack.name) : names)].map((name) => {
    const stack = declared.find((candidate) => candidate.name === name);
    if (stack?.remote !== undefined && options.remote !== undefined && stack.remote !== options.remote) {
      throw new LxdcdkError({
        message: `The app puts stack "${name}" on the remote "${stack.remote}", but --remote says "${options.remote}".`,
        mend: "Leave out --remote to mean the app's stack, or run this from a folder without the app.",
      });
    }
    const project = options.project ?? stack?.project;
    return { name, remote: stack?.remote, project, anyProject: !stack && project === undefined };
  });
  return { stacks, manifest, app };
}

async function loadAnyApp(options: GlobalOptions): Promise<LoadedApp | undefined> {
  if (options.app === undefined && !existsSync(DEFAULT_APP)) return undefined;
  try {
    return await loadApp(options);
  } catch (error) {
    // A mistyped --app must not send the command to another server.
    if (!LxdcdkError.is(error) || !existsSync(options.app ?? DEFAULT_APP)) throw error;
    const where = options.remote === undefined ? "the default remote" : `the remote "${options.remote}"`;
    const message = `The app did not load, so the stacks are looked for on ${where}.`;
    const mend = "Only the protections that are recorded on the server hold.";
    stderr.print(renderProblems("warning", [...error.problems.slice(0, 1), { message, mend }]));
    return undefined;
  }
}

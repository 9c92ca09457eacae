import { existsSync } from "node:fs";
import { LxdcdkError, type Manifest, pathMatcher } from "@lxdcdk/core/manifest";
import type { Engine, StackSelector } from "@lxdcdk/lxd";
import { ContextError } from "../app/context-keys.js";
import { fileOfApp, type LoadedApp, loadApp } from "../app/load.js";
import { isGlob } from "../app/stacks.js";
import type { GlobalOptions, StackOptions } from "../options.js";
import { renderProblems } from "../render/problems.js";
import { readSettings } from "../settings.js";
import { stderr } from "../terminal.js";

export interface LocateOptions extends GlobalOptions, Pick<StackOptions, "all" | "project"> {
  /** Fail if there is an app that does not load, for a command that shows no plan before it acts. */
  readonly needsApp?: boolean;
}

/** Where the stacks live: as the app says if it can, and otherwise wherever the remote has them. */
export async function locateStacks(
  engine: Engine,
  names: readonly string[],
  options: LocateOptions,
): Promise<{ stacks: StackSelector[]; manifest?: Manifest; app?: LoadedApp }> {
  if (names.length > 0 === (options.all === true)) {
    throw new LxdcdkError({ message: "Either name the stacks, or give --all.", mend: "`lxdcdk ls` lists them." });
  }
  const app = await (options.all ? loadApp(options) : loadAnyApp(options, names.some(isGlob)));
  const manifest = app?.manifest;
  const declared = manifest?.stacks ?? [];
  const named = options.all ? declared.map((stack) => stack.name) : await withGlobsExpanded(engine, names, manifest);
  const stacks = [...new Set(named)].map((name) => {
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

/** For a command that works on one stack. */
export async function locateStack(
  engine: Engine,
  name: string,
  options: LocateOptions,
): Promise<{ stack: StackSelector; manifest?: Manifest; app?: LoadedApp }> {
  const {
    stacks: [stack, ...others],
    ...rest
  } = await locateStacks(engine, [name], options);
  if (stack && others.length === 0) return { stack, ...rest };
  throw new LxdcdkError({ message: `"${name}" matches more than one stack.`, mend: "Name one of them." });
}

/** With an app, a glob matches only its stacks, so that it cannot take in another app's. */
async function withGlobsExpanded(engine: Engine, names: readonly string[], manifest?: Manifest): Promise<string[]> {
  if (!names.some(isGlob)) return [...names];
  const known = (manifest?.stacks ?? (await engine.list())).map(({ name }) => name);
  return names.flatMap((name) => {
    const matches = isGlob(name) ? known.filter(pathMatcher([name])) : [name];
    if (matches.length > 0) return matches;
    throw new LxdcdkError(`"${name}" matches no stack ${manifest ? "of the app" : "on the server"}.`);
  });
}

async function loadAnyApp(options: LocateOptions, hasGlob: boolean): Promise<LoadedApp | undefined> {
  const file = fileOfApp(options);
  if (options.app === undefined && readSettings().app === undefined && !existsSync(file)) return undefined;
  try {
    return await loadApp(options);
  } catch (error) {
    // Without the app, a mistyped --app or --context would lead to another server, and a glob to another app's stacks.
    const needsApp = options.needsApp || hasGlob || options.context !== undefined || error instanceof ContextError;
    if (!LxdcdkError.is(error) || needsApp || !existsSync(file)) throw error;
    const remote = options.remote ?? readSettings().remote;
    const where = remote === undefined ? "the default remote" : `the remote "${remote}"`;
    const message = `The app did not load, so the stacks are looked for on ${where}.`;
    const mend = "Only the protections that are recorded on the server hold.";
    stderr.print(renderProblems("warning", [...error.problems.slice(0, 1), { message, mend }]));
    return undefined;
  }
}

import { existsSync, readdirSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { LxdcdkError, parseManifest, type Synthesis } from "@lxdcdk/core/manifest";
import type { GlobalOptions } from "../options.js";
import { renderProblems } from "../render/problems.js";
import { readSettings } from "../settings.js";
import { reserveStdout, stderr } from "../terminal.js";
import { compileAhead } from "./compile.js";
import { checkContextKeys } from "./context-keys.js";
import { runToEnd } from "./run.js";
import { enableTypeScript } from "./typescript.js";

const REMINDER_SECONDS = 15;

export type LoadedApp = Synthesis;

export interface LoadOptions extends GlobalOptions {
  /** Fail on a warning. */
  readonly strict?: boolean;
  /** A plan follows, which checks keys against the server itself. */
  readonly isPlanned?: boolean;
  /** The app is compiled and run only after this. */
  readonly headStart?: Promise<unknown>;
  /** Gets the URL of each module that tsx loads, which is read in another thread. */
  readonly onImport?: (url: string) => void;
}

export function fileOfApp({ app }: GlobalOptions): string {
  return app ?? readSettings().app ?? "main.ts";
}

/** Runs the app, or reads what an earlier `synth` wrote. */
export async function loadApp(options: LoadOptions): Promise<LoadedApp> {
  const [app, { context }] = [fileOfApp(options), options];
  if (!existsSync(app)) {
    throw new LxdcdkError({
      message: `There is no app at ${resolve(app)}.`,
      mend: "Name yours with --app FILE, or make one with `lxdcdk init`.",
    });
  }
  const manifestFile = statSync(app).isDirectory() ? join(app, "manifest.json") : app;
  if (!manifestFile.endsWith(".json")) return runApp(app, options);
  if (context) {
    throw new LxdcdkError({
      message: `--context cannot change ${app}, which is already synthesized.`,
      mend: "Give it to `lxdcdk synth` instead.",
    });
  }
  return readSynthesized(manifestFile);
}

export function folderOfApp(options: GlobalOptions): string {
  const app = fileOfApp(options);
  return statSync(app).isDirectory() ? app : dirname(app);
}

async function runApp(file: string, options: LoadOptions): Promise<LoadedApp> {
  const { context: flags = {}, strict, isPlanned, onImport, headStart } = options;
  const { context: defaults = {} } = readSettings();
  const context = { ...defaults, ...flags };
  reserveStdout();
  await headStart;
  const compiled = await compileAhead(file);
  if (!compiled) await enableTypeScript(onImport);
  // A top-level `await` that is slow cannot be told from one that never ends while a timer or a connection is open.
  const message = `The app is still running after ${REMINDER_SECONDS} seconds. Nothing is planned until it ends.`;
  const reminder = setTimeout(() => stderr.print(renderProblems("notice", [{ message }])), REMINDER_SECONDS * 1000);
  reminder.unref();
  const synthesis = await runToEnd(compiled?.url ?? pathToFileURL(file).href, { context }).finally(() => {
    clearTimeout(reminder);
    compiled?.remove();
  });
  try {
    const { keyWarnings = [], contextKeys } = synthesis;
    const warnings = [
      ...checkContextKeys(contextKeys, { flags: Object.keys(flags), settings: Object.keys(defaults) }),
      ...synthesis.warnings.filter((warning) => !keyWarnings.some((each) => isDeepStrictEqual(each, warning))),
      ...(isPlanned ? [] : keyWarnings),
    ];
    if (strict && warnings.length > 0) throw new LxdcdkError(warnings);
    stderr.print(renderProblems("warning", warnings));
    return { ...synthesis, warnings };
  } catch (error) {
    synthesis.withdraw();
    throw error;
  }
}

async function readSynthesized(file: string): Promise<LoadedApp> {
  const bytes = await readUsersFile(file, "Give --app the app's file, or a folder that `lxdcdk synth` wrote.");
  const folder = resolve(dirname(file), "assets");
  const hashes = existsSync(folder) ? readdirSync(folder) : [];
  return {
    manifest: parseManifest(bytes),
    assets: new Map(hashes.map((sha256) => [sha256, join(folder, sha256)])),
    warnings: [],
    sourceOf: () => undefined,
  };
}

export async function readUsersFile(file: string, mend: string): Promise<Uint8Array> {
  return readFile(file).catch((cause: Error) => {
    throw new LxdcdkError({ message: `Cannot read ${file}: ${cause.message}.`, mend }, { cause });
  });
}

export function assetOf({ assets }: LoadedApp, sha256: string): string {
  const file = assets.get(sha256);
  if (file !== undefined) return file;
  throw new LxdcdkError({
    message: `The file assets/${sha256} is missing beside the manifest.`,
    mend: "Copy the whole folder that `lxdcdk synth` wrote.",
  });
}

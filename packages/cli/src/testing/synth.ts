import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { App, Stack } from "@lxdcdk/core";
import { captureSynthesis, LxdcdkError } from "@lxdcdk/core/manifest";
import { synthesize } from "@lxdcdk/core/synth";
import { appFailure } from "../app/failure.js";
import { nativeImport } from "../app/native-import.js";
import { enableTypeScript } from "../app/typescript.js";
import { readSettings } from "../settings.js";
import { pathOf, readManifest } from "./snapshot.js";
import { Synthesized } from "./synthesized.js";

/** Synthesizes an app, or the whole app of a stack, in memory. Throws what `lxdcdk synth` would report. */
export function synth(app: App | Stack): Synthesized {
  if (!app?.node)
    throw new LxdcdkError({ message: "synth needs an App or a Stack.", mend: "For a file, use synthFile." });
  const { manifest, warnings } = synthesize(app.node.root);
  return new Synthesized(manifest, warnings);
}

/** The options of `synthFile`. */
export interface SynthFileOptions {
  /**
   * What `--context` would give, over the context in lxdcdk.json.
   * @default none
   */
  readonly context?: Readonly<Record<string, string>>;
}

let runs = 0;
let lastRun: Promise<unknown> | undefined;

/** Runs a program such as `main.ts` as the command line does, but writes nothing. Each call runs that file again. */
export async function synthFile(file: string | URL, { context }: SynthFileOptions = {}): Promise<Synthesized> {
  const path = resolve(pathOf(file));
  if (!existsSync(path)) throw new LxdcdkError(`There is no app at ${path}.`);
  const load = () =>
    nativeImport(`${pathToFileURL(path)}?run=${++runs}`).catch((thrown) => Promise.reject(appFailure(thrown)));
  // An app finds its context on the global object, so only one can be loading.
  const run = (lastRun ?? enableTypeScript()).then(() =>
    captureSynthesis({ context: { ...readSettings().context, ...context }, inMemory: true }, load),
  );
  lastRun = run.catch(() => {});
  const { manifest, warnings } = await run;
  return new Synthesized(manifest, warnings);
}

/** An earlier version of an app: a file from `assertSnapshot` or `lxdcdk synth`, in YAML or JSON. */
export function readSnapshot(file: string | URL): Synthesized {
  return new Synthesized(readManifest(pathOf(file)));
}

import { realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { createRequire, isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";

// tsx takes longer to start than the rest of a small plan. So an app that imports only its own TypeScript, lxdcdk and
// Node's modules is compiled ahead, file by file, and run by Node alone. Nothing of it is kept between runs.

/** What only works in a file that is loaded from its own place. */
const NEEDS_LOADER = /\b(__dirname|__filename|module\.exports|exports\.|import\.meta)\b|\b(import\(|require[(.])/;
/** The specifier of an import or a re-export, as esbuild prints it. */
const SPECIFIER = /^((?:import|export|\}) (?:.* )?)"([^"\\]+)";$/gm;
const FRAMEWORK = /^(lxdcdk|constructs)(\/|$)/;

class NeedsLoader extends Error {}

export interface CompiledApp {
  /** What to import. */
  readonly url: string;
  /** Removes the files, which are not needed once they are loaded. */
  remove(): void;
}

/** Compiles an app into a temporary folder. Returns nothing if the app needs tsx, or if no folder can be made. */
export async function compileAhead(entry: string): Promise<CompiledApp | undefined> {
  if (!entry.endsWith(".ts")) return undefined;
  const [{ build, stop }, outdir] = await Promise.all([
    import("esbuild"),
    mkdtemp(join(tmpdir(), "lxdcdk-app-")).catch(() => undefined),
  ]);
  if (!outdir) return undefined;
  const whole = { recursive: true, force: true };
  const remove = (): void => void rm(outdir, whole).catch(() => {});
  process.once("exit", () => rmSync(outdir, whole));
  const outputs = new Map<string, string>();
  const jobs: Promise<boolean>[] = [];

  const compile = async (file: string, outfile: string): Promise<void> => {
    const meta = { url: pathToFileURL(file).href, dirname: dirname(file), filename: file };
    const { outputFiles, metafile } = await build({
      ...{ entryPoints: [file], outfile, format: "esm", target: `node${process.versions.node}`, keepNames: true },
      ...{ sourcemap: "inline", sourcesContent: false, metafile: true, write: false, logLevel: "silent" },
      define: Object.fromEntries(Object.entries(meta).map(([key, it]) => [`import.meta.${key}`, JSON.stringify(it)])),
    });
    let left = Object.values(metafile.outputs).flatMap(({ imports }) => imports).length;
    const { text = "" } = outputFiles?.[0] ?? {};
    const code = text.replace(SPECIFIER, (_, start: string, specifier: string) => {
      left--;
      return `${start}${JSON.stringify(urlOf(specifier, file))};`;
    });
    // A line in a string may look like an import.
    if (left !== 0 || NEEDS_LOADER.test(text)) throw new NeedsLoader();
    writeFileSync(outfile, code);
  };
  const urlOf = (specifier: string, importer: string): string => {
    if (isBuiltin(specifier)) return specifier;
    if (FRAMEWORK.test(specifier)) return pathToFileURL(createRequire(importer).resolve(specifier)).href;
    return add(ownFile(specifier, importer));
  };
  const add = (path: string): string => {
    const file = realpathSync(path);
    const outfile = outputs.get(file) ?? join(outdir, `${outputs.size}-${basename(file)}.mjs`);
    if (!outputs.has(file)) {
      outputs.set(file, outfile);
      // tsx reports a mistake in the app, with its line.
      jobs.push(
        compile(file, outfile).then(
          () => true,
          () => false,
        ),
      );
    }
    return pathToFileURL(outfile).href;
  };

  const url = add(entry);
  await loadFramework(entry);
  let isWhole = true;
  for (const job of jobs) isWhole = (await job) && isWhole;
  await stop();
  if (!isWhole) return void remove();
  process.setSourceMapsEnabled(true);
  return { url, remove };
}

/** Loads the app's copy of lxdcdk while esbuild works in its own process. */
async function loadFramework(entry: string): Promise<void> {
  // Loading blocks the event loop, so the request to esbuild must go out first.
  await setImmediate();
  try {
    createRequire(realpathSync(entry))("lxdcdk");
  } catch {
    // The app's own import reports the failure.
  }
}

/** Puts the name of each source file in place of its compiled file, in a message of Node's. */
export function withSourceNames(message: string): string {
  return message.replace(/file:\S*\/lxdcdk-app-\w+\/\d+-(\S+)\.mjs/g, (_, name: string) => decodeURIComponent(name));
}

/** The TypeScript file that a relative import names, if no other file could be meant. */
function ownFile(specifier: string, importer: string): string {
  const path = resolve(dirname(importer), specifier);
  const stem = path.replace(/\.[jt]s$/, "");
  const candidates = new Set([path, `${stem}.ts`, `${stem}.js`, ...(stem === path ? [join(path, "index.ts")] : [])]);
  const [file, other] = [...candidates].filter((each) => statSync(each, { throwIfNoEntry: false })?.isFile());
  if (!/^\.\.?\//.test(specifier) || !file?.endsWith(".ts") || other) throw new NeedsLoader();
  return file;
}

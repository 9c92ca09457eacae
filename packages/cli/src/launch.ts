import { readFileSync, renameSync, writeFileSync } from "node:fs";
import Module, { createRequire } from "node:module";
import { join } from "node:path";
import { Script } from "node:vm";

// Starts the command line with V8's code cache, which spares compiling lxdcdk at each start. The cache holds nothing of
// an app. It lies beside the bundle, so that whoever could alter it could as well alter the code.

/** The build puts the bundle's checksum here, since V8 checks only the length of the source. */
declare const BUNDLE_CHECKSUM: string;

const file = join(import.meta.dirname, "lxdcdk.cjs");
// A cache has only the functions that have run, so each command has its own.
const command = /^[a-z]{1,12}$/.exec(process.argv[2] ?? "")?.[0] ?? "help";
const cacheFile = join(import.meta.dirname, `${command}-${BUNDLE_CHECKSUM}-${process.versions.v8}.cache`);

/** There may be no cache yet, and the package may be read-only. */
function ifPossible<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

const cachedData = ifPossible(() => readFileSync(cacheFile));
const source = `(function (exports, require, module, __filename, __dirname) {${readFileSync(file, "utf8")}\n})`;
const script = new Script(source, { filename: file, cachedData });
if (!cachedData || script.cachedDataRejected) {
  process.once("exit", (code) =>
    ifPossible(() => {
      if (code === 1) return;
      writeFileSync(`${cacheFile}.${process.pid}.cache`, script.createCachedData());
      renameSync(`${cacheFile}.${process.pid}.cache`, cacheFile);
    }),
  );
} else if (process.versions.node.startsWith("20.")) {
  // Node 20 optimizes functions so early that a plan loses more time to the compiler than it gains. Once a flag has
  // changed, V8 rejects Node's code cache too, so this waits until the command has loaded what it starts with.
  setImmediate(() => process.getBuiltinModule("node:v8").setFlagsFromString("--interrupt-budget=4000000"));
}

const load = createRequire(file);
// The app's `import "lxdcdk"` then finds the bundle loaded.
const bundle = Object.assign(new Module(file), { filename: file, loaded: true });
load.cache[file] = bundle;
script.runInThisContext()(bundle.exports, load, bundle, file, import.meta.dirname);
bundle.exports.cli();

// Builds the package into dist/: with `--out-dir DIR` into DIR/dist/, and with `--no-types` only its JavaScript.
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const require = createRequire(import.meta.url);

const ENTRIES = {
  index: "packages/core/src/index.ts",
  testing: "packages/cli/src/testing/index.ts",
  engine: "packages/lxd/src/index.ts",
  sandbox: "packages/lxd/src/sandbox/index.ts",
  cli: "packages/cli/src/main.ts",
  "format-hook": "packages/cli/src/app/format-hook.ts",
};

/** `@lxdcdk/core/manifest` is `core/src/manifest/index`. */
function memberFile(specifier) {
  const [, member, ...folders] = specifier.split("/");
  return join(member, "src", ...folders, "index");
}

/** A member's index only re-exports. Saying so keeps a command from loading the parts that it does not use. */
const members = {
  name: "members",
  setup(plugin) {
    plugin.onResolve({ filter: /^@lxdcdk\// }, ({ path }) => ({
      path: join(root, "packages", `${memberFile(path)}.ts`),
      sideEffects: false,
    }));
  },
};

/** What every command loads. These are some 250 files, and built in they take a fraction of the time. */
const BUILT_IN = ["commander", "diff", "fastest-levenshtein", "ipaddr.js", "picocolors", "picomatch", "yaml", "zod"];

const builtIn = {
  name: "built-in",
  setup(plugin) {
    plugin.onResolve({ filter: new RegExp(`^(${BUILT_IN.join("|")})(/|$)`) }, ({ path }) => ({
      path: fileURLToPath(import.meta.resolve(path)),
      sideEffects: false,
    }));
  },
};

/** Bundles, and puts the licence of each package that is built in beside the result. */
async function bundle(outdir, options) {
  const common = { absWorkingDir: root, outdir, bundle: true, platform: "node", target: "node20.19", metafile: true };
  const { metafile } = await build({ ...common, plugins: [members, builtIn], logLevel: "warning", ...options });
  const packages = Object.keys(metafile.inputs).map((file) => /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file));
  for (const [name, folder] of new Map(packages.filter(Boolean).map(([path, name]) => [name, join(root, path)]))) {
    const license = readdirSync(folder).find((file) => /^licen[sc]e/i.test(file));
    cpSync(join(folder, license), join(outdir, `${name.replace("/", "-")}.LICENSE`));
  }
}

function buildModules(outdir) {
  return bundle(outdir, {
    entryPoints: ENTRIES,
    splitting: true,
    format: "esm",
    packages: "external",
    // Those of them that are CommonJS call `require`.
    banner: {
      js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
    },
  });
}

async function buildCommonJs(outdir) {
  await bundle(outdir, {
    entryPoints: ["packages/cli/src/commonjs.ts"],
    outExtension: { ".js": ".cjs" },
    format: "cjs",
    // Some of the other dependencies exist only as ES modules, and so are built in.
    external: ["constructs", "tsx", "undici", "@peculiar/x509"],
    define: { "import.meta.dirname": "__dirname", "import.meta.url": "ownUrl" },
    banner: { js: '"use strict"; const ownUrl = require("node:url").pathToFileURL(__filename).href;' },
  });
  for (const entry of ["index", "testing"])
    writeFileSync(join(outdir, `${entry}.cjs`), `module.exports = require("./commonjs.cjs").${entry};\n`);
}

function buildTypes(outdir) {
  const compiler = join(dirname(require.resolve("typescript/package.json")), "bin/tsc");
  // An install from git gets the newest dependencies, whose types must not be able to stop it.
  execFileSync(process.execPath, [compiler, "-p", "scripts/build.tsconfig.json", "--noCheck", "--outDir", outdir], {
    cwd: root,
    stdio: ["ignore", process.stderr, process.stderr],
  });
  for (const name of readdirSync(outdir, { recursive: true }).filter((name) => name.endsWith(".d.ts"))) {
    const file = join(outdir, name);
    const relativeImport = (_, specifier) =>
      `"./${relative(dirname(file), join(outdir, memberFile(specifier))).replaceAll("\\", "/")}.js"`;
    writeFileSync(file, readFileSync(file, "utf8").replace(/"(@lxdcdk\/[\w/-]+)"/g, relativeImport));
  }
  // Both kinds of module can import CommonJS declarations. With a set for each, every class would be two types.
  writeFileSync(join(outdir, "package.json"), '{ "type": "commonjs" }\n');
}

const { values } = parseArgs({ options: { "out-dir": { type: "string" }, "no-types": { type: "boolean" } } });
const outdir = resolve(values["out-dir"] ?? root, "dist");
rmSync(outdir, { recursive: true, force: true });
await buildModules(outdir);
await buildCommonJs(outdir);
if (!values["no-types"]) buildTypes(join(outdir, "types"));

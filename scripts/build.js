// Builds the package into dist/: with `--out-dir DIR` into DIR/dist/, and with `--no-types` only its JavaScript.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const require = createRequire(import.meta.url);
const rootPackage = require("../package.json");

const ENTRY_POINTS = ["index", "testing", "engine", "sandbox"];
const SOURCE = "packages/cli/src";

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

/** These are loaded from the user's installation. All other dependencies are built in, which loads them much faster. */
const EXTERNAL = ["constructs", "esbuild", "tsx", "undici", "@peculiar/x509"];

const bundling = {
  name: "bundling",
  setup(plugin) {
    plugin.onResolve({ filter: /\/native-import\.js$/ }, () => ({ path: "./native-import.cjs", external: true }));
    // These have an ES module build, of which only the parts in use are kept.
    plugin.onResolve({ filter: /^(commander|diff|yaml|zod)(\/|$)/ }, ({ path }) => ({
      path: fileURLToPath(import.meta.resolve(path)),
      sideEffects: false,
    }));
  },
};

/** The code is CommonJS, which Jest's default mode can load, and which V8 can cache on Node 20. */
async function buildCode(outdir) {
  const common = {
    absWorkingDir: root,
    outdir,
    bundle: true,
    platform: "node",
    target: "node20.19",
    logLevel: "warning",
  };
  const commonJs = {
    ...common,
    format: "cjs",
    outExtension: { ".js": ".cjs" },
    define: { "import.meta.dirname": "__dirname", "import.meta.url": "ownUrl" },
    banner: { js: '"use strict"; const ownUrl = require("node:url").pathToFileURL(__filename).href;' },
  };
  const { metafile } = await build({
    ...commonJs,
    entryPoints: { lxdcdk: `${SOURCE}/entries.ts` },
    external: EXTERNAL,
    // Names stay, for stack traces. The bundle is read at every start, so its size counts.
    minifyWhitespace: true,
    lineLimit: 200,
    supported: { "dynamic-import": false },
    plugins: [members, bundling],
    metafile: true,
  });
  copyLicenses(Object.keys(metafile.inputs), outdir);

  const bundle = join(outdir, "lxdcdk.cjs");
  const checksum = createHash("sha256").update(readFileSync(bundle)).digest("hex").slice(0, 12);
  await build({
    ...commonJs,
    entryPoints: { launch: `${SOURCE}/launch.ts`, "native-import": `${SOURCE}/app/native-import.ts` },
    define: { ...commonJs.define, BUNDLE_CHECKSUM: JSON.stringify(checksum) },
  });
  await build({ ...common, format: "esm", entryPoints: [`${SOURCE}/app/format-hook.ts`] });
  for (const entry of ENTRY_POINTS) await writeEntryPoint(entry, outdir);
}

/** Names each export, which is how Node lets an ES module import it. */
async function writeEntryPoint(entry, outdir) {
  const types = rootPackage.exports[entry === "index" ? "." : `./${entry}`].types;
  const source = types.replace("./dist/types", "packages").replace(/\.d\.ts$/, ".ts");
  const options = { absWorkingDir: root, entryPoints: [source], bundle: true, format: "esm", platform: "node" };
  const { metafile } = await build({
    ...options,
    packages: "external",
    plugins: [members],
    metafile: true,
    write: false,
  });
  const lines = Object.values(metafile.outputs)[0].exports.map((name) => `exports.${name} = entry.${name};\n`);
  writeFileSync(join(outdir, `${entry}.cjs`), `const entry = require("./lxdcdk.cjs").${entry}();\n${lines.join("")}`);
}

function copyLicenses(files, outdir) {
  const packages = files.map((file) => /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file)).filter(Boolean);
  for (const [name, folder] of new Map(packages.map(([path, name]) => [name, join(root, path)]))) {
    const license = readdirSync(folder).find((file) => /^licen[sc]e/i.test(file));
    cpSync(join(folder, license), join(outdir, `${name.replace("/", "-")}.LICENSE`));
  }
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
await buildCode(outdir);
if (!values["no-types"]) buildTypes(join(outdir, "types"));

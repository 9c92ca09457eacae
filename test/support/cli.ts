import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { afterAll, beforeAll, inject } from "vitest";
import { shellWords } from "../../packages/cli/src/render/text.js";
import { REPOSITORY } from "./repository.js";

/** A command ends before the optimizing compilers have paid for their work. */
const NODE_FLAGS = ["--no-opt", "--liftoff-only"];

export interface CliResult {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** A command that is still running. */
export interface CliProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Waits until this text has been printed on either stream, and rejects if the command ends first. */
  printed(text: string): Promise<void>;
  readonly result: Promise<CliResult>;
}

/** A user's folder, in which `lxdcdk` and `constructs` can be imported. */
export interface AppFolder {
  readonly dir: string;
  /** Laid over `process.env` for each command. Tests may add to it. */
  readonly env: Record<string, string>;
  write(file: string, content: string | Uint8Array): void;
  read(file: string): string;
  run(...args: string[]): Promise<CliResult>;
  start(...args: string[]): CliProcess;
  /** Runs on a pseudo-terminal: type into `child.stdin`, and read the screen's bytes from `stdout`. */
  startAtTerminal(...args: string[]): CliProcess;
}

export interface Cli {
  /** The built `bin/lxdcdk.js`. */
  readonly bin: string;
  /** Makes a folder with these files. Its commands reach the server that `env` names, or else none. */
  folder(files?: Readonly<Record<string, string>>, env?: Readonly<Record<string, string>>): AppFolder;
}

/** Installs the built command line in a folder for this test file. Call it at the top of the file. */
export function useCli(): Cli {
  let root = "";
  const installed = () => join(root, "node_modules/lxdcdk");
  const bin = () => join(installed(), "bin/lxdcdk.js");

  beforeAll(() => {
    root = mkdtempSync(join(tmpdir(), "lxdcdk-cli-"));
    const filter = (path: string) => !path.endsWith("/dist/types");
    for (const name of ["bin", "dist", "package.json"]) {
      cpSync(join(inject("build").folder, name), join(installed(), name), { recursive: true, filter });
    }
    symlinkSync(join(REPOSITORY, "node_modules"), join(installed(), "node_modules"));
    symlinkSync(join(REPOSITORY, "node_modules/constructs"), join(root, "node_modules/constructs"));
  });
  afterAll(() => rmSync(root, { recursive: true, force: true }));

  return {
    get bin() {
      return bin();
    },
    folder(files = {}, serverEnv = noServer(root)) {
      const dir = mkdtempSync(join(root, "app-"));
      const env = { NO_COLOR: "", TERM: "xterm", ...serverEnv };
      const launch = (command: string, args: string[]) =>
        watch(spawn(command, args, { cwd: dir, env: { ...process.env, ...env } }));
      const folder: AppFolder = {
        dir,
        env,
        write(file, content) {
          mkdirSync(dirname(join(dir, file)), { recursive: true });
          writeFileSync(join(dir, file), content);
        },
        read: (file) => readFileSync(join(dir, file), "utf8"),
        start: (...args) => launch(process.execPath, [...NODE_FLAGS, bin(), ...args]),
        run: (...args) => folder.start(...args).result,
        startAtTerminal(...args) {
          const command = `stty cols 120 rows 40; exec ${shellWords([process.execPath, bin(), ...args])}`;
          return launch("script", ["--quiet", "--return", "--command", command, "/dev/null"]);
        },
      };
      for (const [file, content] of Object.entries(files)) folder.write(file, content);
      return folder;
    },
  };
}

/** Names a socket that does not exist and empty client folders, so that the machine's own are never used. */
function noServer(root: string): Record<string, string> {
  const inherited = Object.keys(process.env).filter((name) => /^(LXD|LXC|INCUS)_/.test(name));
  const folders = ["LXD_CONF", "LXD_GLOBAL_CONF", "INCUS_CONF", "INCUS_GLOBAL_CONF"];
  return {
    ...Object.fromEntries(inherited.map((name) => [name, ""])),
    ...Object.fromEntries(folders.map((name) => [name, join(root, "no-client")])),
    LXD_SOCKET: join(root, "no-server.socket"),
  };
}

function watch(child: ChildProcessWithoutNullStreams): CliProcess {
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const result = once(child, "close").then(([code]) => ({ code, ...output }));
  const printed = (text: string) =>
    new Promise<void>((resolve, reject) => {
      const everything = () => stripVTControlCharacters(output.stdout + output.stderr);
      const check = () => everything().includes(text) && resolve();
      child.stdout.on("data", check);
      child.stderr.on("data", check);
      check();
      void result.then(() => reject(new Error(`The command ended without printing "${text}":\n${everything()}`)));
    });
  return { child, printed, result };
}

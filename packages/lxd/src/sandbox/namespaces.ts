import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { cgroupHierarchies } from "./cgroups.js";
import { SYSTEM_PATH } from "./host.js";
import { INIT, ISOLATE, WARDEN } from "./scripts.js";

/** The command line that runs a command in the namespaces of a sandbox's first process. */
export function inside(pid: number, command: readonly string[]): [string, ...string[]] {
  const namespaces = ["--net", "--mount", "--uts", "--ipc", "--pid"];
  return ["nsenter", `--target=${pid}`, ...namespaces, "env", `--chdir=${process.cwd()}`, "--", ...command];
}

/** A sandbox's namespaces, and the daemon in them. From its construction on, it sees to the folder's removal. */
export class Namespaces {
  readonly #warden: ChildProcessWithoutNullStreams;
  readonly #reports: AsyncIterator<string>;
  readonly #ended: Promise<boolean>;
  #errors = "";
  #daemon: Promise<void> | undefined;

  constructor(dir: string, daemon: string, env: Readonly<Record<string, string>>) {
    const cgroups = cgroupHierarchies().map(({ mountPoint, parent }) => `${mountPoint} ${join(parent, basename(dir))}`);
    // Detached, so that Ctrl-C reaches the owner alone and the warden lives to clean up.
    this.#warden = spawn("bash", ["--norc", "-c", WARDEN, "lxdcdk-sandbox", dir], {
      detached: true,
      cwd: "/",
      env: {
        ...env,
        // Go's own settings are all that the daemon takes from this process's environment.
        GOGC: process.env.GOGC,
        GOMAXPROCS: process.env.GOMAXPROCS,
        PATH: SYSTEM_PATH,
        HOME: dir,
        SANDBOX_DIR: dir,
        SANDBOX_DAEMON: daemon,
        SANDBOX_CGROUPS: cgroups.join("\n"),
        SANDBOX_ISOLATE: ISOLATE,
        SANDBOX_INIT: INIT,
      },
    });
    const note = (error: unknown) => {
      this.#errors += String(error);
    };
    this.#warden.on("error", note);
    this.#warden.stdin.on("error", note);
    this.#warden.stderr.on("data", note);
    this.#reports = createInterface(this.#warden.stdout)[Symbol.asyncIterator]();
    this.#ended = new Promise((resolve) => this.#warden.on("close", (status) => resolve(status === 0)));
  }

  /** Waits for the namespaces, and returns the id of their first process. */
  async isolated(): Promise<number> {
    const report = await this.#reports.next();
    if (!report.done) return Number(report.value.split(" ")[1]);
    await this.#ended;
    throw new LxdcdkError({
      message: `The sandbox could not make its namespaces and cgroups: ${this.#errors.trim()}`,
      mend: "It needs a real machine, a virtual machine or a privileged container.",
    });
  }

  get daemonIsRunning(): boolean {
    return this.#daemon !== undefined;
  }

  startDaemon(): void {
    if (this.daemonIsRunning) return;
    this.#warden.stdin.write("start\n");
    this.#daemon = this.#reports.next().then(() => {
      this.#daemon = undefined;
    });
  }

  async killDaemon(): Promise<void> {
    if (!this.daemonIsRunning) return;
    this.#warden.stdin.write("kill\n");
    await this.#daemon;
  }

  /** Ends every process in the namespaces, and waits until all is cleaned up. */
  async end(): Promise<void> {
    this.#warden.stdin.end();
    if (!(await this.#ended)) throw new LxdcdkError(`The sandbox could not clean up: ${this.#errors.trim()}`);
  }
}

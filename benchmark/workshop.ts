import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

export type Env = Readonly<Record<string, string>>;

export interface Timed {
  readonly seconds: number;
  readonly stdout: string;
}

const REPOSITORY = resolve(import.meta.dirname, "..");

/** A user's folder, with lxdcdk installed from its package, in which whole processes are timed. */
export class Workshop {
  readonly dir = mkdtempSync(join(tmpdir(), "lxdcdk-benchmark-"));

  async install(): Promise<void> {
    writeFileSync(join(this.dir, "package.json"), JSON.stringify({ private: true, type: "module" }));
    await this.time(["npm", "pack", "--silent", REPOSITORY]);
    const tarballs = readdirSync(this.dir).filter((name) => name.endsWith(".tgz"));
    await this.time(["npm", "install", "--silent", ...tarballs.map((name) => `./${name}`), "constructs", "cdk8s@2"]);
    cpSync(join(import.meta.dirname, "apps"), this.dir, { recursive: true });
  }

  async time([program = "", ...args]: readonly string[], env: Env = {}): Promise<Timed> {
    const started = performance.now();
    const options = { cwd: this.dir, env: { ...process.env, ...env }, maxBuffer: 2 ** 28 };
    const running = promisify(execFile)(program, args, options);
    running.child.stdin?.end();
    const { stdout } = await running;
    return { seconds: (performance.now() - started) / 1000, stdout };
  }

  lxdcdk(args: readonly string[], env: Env): Promise<Timed> {
    return this.time([process.execPath, "node_modules/lxdcdk/bin/lxdcdk.js", ...args], env);
  }

  /** Also gives the peak memory, in megabytes. */
  async lxdcdkWithMemory(args: readonly string[], env: Env): Promise<Timed & { readonly megabytes: number }> {
    const timed = await this.lxdcdk(args, { ...env, NODE_OPTIONS: "--require ./report-memory.cjs" });
    return { ...timed, megabytes: Number(readFileSync(join(this.dir, "peak"), "utf8")) / 1000 };
  }

  floor(socket: string, work: string, count = 0): Promise<Timed> {
    return this.time([process.execPath, join(import.meta.dirname, "floor.js"), socket, work, String(count)]);
  }

  remove(): void {
    rmSync(this.dir, { recursive: true, force: true });
  }
}

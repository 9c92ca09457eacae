import { execFile, execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll } from "vitest";
import rootPackage from "../../package.json" with { type: "json" };
import { REPOSITORY } from "./cli.js";

/** The files of the repository as they are now, committed or not. */
export function repositoryFiles(...patterns: string[]): string[] {
  const command = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", ...patterns];
  const listing = execFileSync("git", command, { cwd: REPOSITORY, encoding: "utf8" });
  return listing.split("\0").filter((file) => file && existsSync(join(REPOSITORY, file)));
}

/** Packs lxdcdk for this test file, and gives ways to work in folders outside the checkout, each known by its name. */
export function usePackage() {
  const root = mkdtempSync(join(tmpdir(), "lxdcdk-package-"));
  const repository = "source";

  /** Returns what the command printed on stdout, and rejects with both streams. */
  async function run(folder: string, [program = "", ...args]: string[], env = {}): Promise<string> {
    const options = { cwd: join(root, folder), env: { ...process.env, ...env } };
    const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    });
    return stdout;
  }

  function write(folder: string, files: Record<string, string | object>): void {
    mkdirSync(join(root, folder), { recursive: true });
    for (const [name, content] of Object.entries(files)) {
      const file = join(root, folder, name);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
    }
  }

  beforeAll(async () => {
    for (const file of repositoryFiles()) cpSync(join(REPOSITORY, file), join(root, repository, file));
    const modules = join(root, repository, "node_modules");
    symlinkSync(join(REPOSITORY, "node_modules"), modules);
    await run(repository, ["npm", "pack", "--pack-destination", root]);
    rmSync(modules);
  });
  afterAll(() => rmSync(root, { recursive: true, force: true }));

  return {
    root,
    /** The folder with the copy of the repository that was packed. */
    repository,
    tarball: join(root, `lxdcdk-${rootPackage.version}.tgz`),
    run,
    write,
    read: (folder: string, file: string) => readFileSync(join(root, folder, file), "utf8"),
    install: (folder: string, ...packages: string[]) =>
      run(folder, ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...packages]),
  };
}

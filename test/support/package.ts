import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, inject } from "vitest";

/** Gives a test file a workspace of its own. Call it at the top of the file. */
export function usePackage(): Workspace {
  const root = mkdtempSync(join(tmpdir(), "lxdcdk-package-"));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  return workspaceIn(root);
}

export type Workspace = ReturnType<typeof workspaceIn>;

/** The packed lxdcdk, and ways to work in folders outside the checkout, each known by its name. */
export function workspaceIn(root: string) {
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

  return {
    root,
    tarball: inject("build").tarball,
    run,
    write,
    read: (folder: string, file: string) => readFileSync(join(root, folder, file), "utf8"),
    install: (folder: string, ...packages: string[]) =>
      run(folder, ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...packages]),
  };
}

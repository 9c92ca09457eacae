// Vitest's global setup. It runs in the main process, so it cannot import vitest's test functions.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import rootPackage from "../../package.json" with { type: "json" };
import { REPOSITORY, repositoryFiles } from "./repository.js";

/** lxdcdk as one test run has built it. */
export interface Build {
  /** Holds the others, and whatever else is made once for the run. */
  readonly root: string;
  /** A copy of the repository with its `dist/`, which can stand in for the installed package. Only read it. */
  readonly folder: string;
  readonly tarball: string;
}

declare module "vitest" {
  interface ProvidedContext {
    build: Build;
  }
}

/** Builds and packs a copy of the repository, unless another project of this run already has. */
export function setup({ vitest }: TestProject): (() => void) | undefined {
  if (vitest.getProvidedContext().build) return undefined;
  const root = mkdtempSync(join(tmpdir(), "lxdcdk-build-"));
  const remove = () => rmSync(root, { recursive: true, force: true });
  const folder = join(root, "lxdcdk");
  try {
    for (const file of repositoryFiles()) cpSync(join(REPOSITORY, file), join(folder, file));
    symlinkSync(join(REPOSITORY, "node_modules"), join(folder, "node_modules"));
    execFileSync("npm", ["pack", "--pack-destination", root], { cwd: folder, stdio: "pipe", encoding: "utf8" });
  } catch (error) {
    remove();
    throw error;
  }
  vitest.provide("build", { root, folder, tarball: join(root, `lxdcdk-${rootPackage.version}.tgz`) });
  return remove;
}

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Checkout } from "../model/history.js";

// What git says of the app's folder.

export const NO_CHECKOUT: Checkout = { commit: null, dirty: false };

/** Git's output, or `undefined` if it fails or is not installed. */
async function git(folder: string, ...args: string[]): Promise<string | undefined> {
  try {
    const options = { cwd: folder, maxBuffer: Infinity };
    return (await promisify(execFile)("git", ["--no-optional-locks", ...args], options)).stdout.trim();
  } catch {
    return undefined;
  }
}

export async function checkoutAt(folder: string | undefined): Promise<Checkout> {
  if (folder === undefined) return NO_CHECKOUT;
  const status = await git(folder, "status", "--porcelain=v2", "--branch", "--no-ahead-behind");
  // The status also fails in a checkout that needs a filter which is not installed, such as git-lfs.
  const commit =
    status === undefined
      ? await git(folder, "rev-parse", "--verify", "HEAD")
      : /^# branch\.oid ([\da-f]+)$/m.exec(status)?.[1];
  return commit ? { commit, dirty: status === undefined || /^[^#]/m.test(status) } : NO_CHECKOUT;
}

/** Whether the folder is a checkout whose head does not include a commit. */
export async function lacksCommit(folder: string, commit: string): Promise<boolean> {
  if ((await git(folder, "merge-base", "--is-ancestor", commit, "HEAD")) !== undefined) return false;
  return (await git(folder, "rev-parse", "--verify", "HEAD")) !== undefined;
}

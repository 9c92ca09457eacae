import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Checkout } from "../model/history.js";

// What git says of the app's folder.

export const NO_CHECKOUT: Checkout = { commit: null, dirty: false };

/** Git's output, or `undefined` if it fails or is not installed. */
function git(folder: string, ...args: string[]): Promise<string | undefined> {
  return promisify(execFile)("git", ["--no-optional-locks", ...args], { cwd: folder, maxBuffer: Infinity }).then(
    ({ stdout }) => stdout.trim(),
    () => undefined,
  );
}

export async function checkoutAt(folder: string | undefined): Promise<Checkout> {
  if (folder === undefined) return NO_CHECKOUT;
  const status = (await git(folder, "status", "--porcelain=v2", "--branch", "--no-ahead-behind")) ?? "";
  const commit = /^# branch\.oid ([\da-f]+)$/m.exec(status)?.[1];
  return commit ? { commit, dirty: /^[^#]/m.test(status) } : NO_CHECKOUT;
}

/** Whether the folder is a checkout whose head does not include a commit. */
export async function lacksCommit(folder: string, commit: string): Promise<boolean> {
  if ((await git(folder, "merge-base", "--is-ancestor", commit, "HEAD")) !== undefined) return false;
  return (await git(folder, "rev-parse", "--verify", "HEAD")) !== undefined;
}

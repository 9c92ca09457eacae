import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";

export const REPOSITORY = resolve(import.meta.dirname, "../..");

/** The files of the repository as they are now, committed or not. */
export function repositoryFiles(...patterns: string[]): string[] {
  const command = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", ...patterns];
  const listing = execFileSync("git", command, { cwd: REPOSITORY, encoding: "utf8" });
  return listing.split("\0").filter((file) => file && existsSync(join(REPOSITORY, file)));
}

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** For each file or folder that a run has looked at, its version at that time. */
export type Versions = Record<string, string>;

const { statSync, readdirSync } = fs;
const READS = ["readFile", "readdir", "open", "stat", "lstat", "realpath", "exists", "access", "createReadStream"];
const WRITES = ["writeFile", "appendFile", "mkdir"];
const REMOVALS = ["rm", "rmdir", "unlink"];
const IGNORED = /^\/(proc|sys|dev\/(?!shm))|[\\/](node_modules|lxdcdk\.out)([\\/]|$)/;

/** Changes whenever the content may have. A folder's own time also changes for an editor's backup file, so it is not used. */
export function versionOf(path: string, isListed: boolean): string {
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) return isListed ? `listed ${JSON.stringify(readdirSync(path))}` : "folder";
    return stats.isFile() ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : "other";
  } catch {
    return "missing";
  }
}

export function isCurrent([path, version]: readonly [string, string]): boolean {
  return versionOf(path, version.startsWith("listed")) === version;
}

/** Notes what this process reads from now on, since an app can read any file. What it also writes or removes is left out. */
export function recordReads(): { note(path: unknown, call?: string): void; versions(): Versions } {
  const [versions, written] = [new Map<string, string>(), new Set<string>()];
  const removed = new Set<string>();
  const note = (given: unknown, name = "read"): void => {
    const isUrl = given instanceof URL || (typeof given === "string" && given.startsWith("file:"));
    if (!isUrl && typeof given !== "string") return;
    const path = isUrl ? fileURLToPath(given) : resolve(given as string);
    if (WRITES.includes(name)) written.add(path);
    else if (REMOVALS.includes(name)) removed.add(path);
    else if (!IGNORED.test(path) && (!versions.has(path) || (name === "readdir" && versions.get(path) === "folder")))
      versions.set(path, versionOf(path, name === "readdir"));
  };
  for (const name of [...READS, ...WRITES, ...REMOVALS]) {
    for (const [api, method] of [
      [fs, name],
      [fs, `${name}Sync`],
      [fs.promises, name],
    ] as const) {
      const original = Reflect.get(api, method);
      if (!original) continue;
      const apply = (target: () => unknown, self: unknown, args: unknown[]): unknown => {
        note(args[0], name);
        return Reflect.apply(target, self, args);
      };
      Reflect.set(api, method, new Proxy(original, { apply }));
    }
  }
  syncBuiltinESMExports();
  const isRemoved = (path: string): boolean =>
    removed.has(path) || (dirname(path) !== path && isRemoved(dirname(path)));
  const isInput = (path: string): boolean => !written.has(path) && !isRemoved(path);
  return { note, versions: () => Object.fromEntries([...versions].filter(([path]) => isInput(path))) };
}

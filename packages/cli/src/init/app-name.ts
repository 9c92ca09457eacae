import { basename, resolve } from "node:path";

/** A valid name for the app in a folder, as close to the folder's own as can be. */
export function appNameFor(folder: string): string {
  const name = basename(resolve(folder))
    .normalize()
    .replace(/[^\p{L}\p{M}\p{N}_.-]+/gu, "-")
    .replace(/^[\p{M}.-]+|-+$/gu, "");
  return [...name].slice(0, 128).join("") || "app";
}

import { join } from "node:path";
import type { Substitute } from "../../packages/lxd/src/sandbox/sandbox.js";
import { built } from "./cache.js";

let building: Promise<Substitute> | undefined;

/** What makes a sandbox run Incus 7, whichever Incus is installed. */
export function incus7(): Promise<Substitute> {
  building ??= built("incus-7.sh").then((folder) => ({ usr: join(folder, "usr") }));
  return building;
}

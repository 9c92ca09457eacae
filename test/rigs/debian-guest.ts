import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { execute } from "../../packages/lxd/src/sandbox/execute.js";
import type { TestServer } from "../support/servers.js";

const RECIPE = join(import.meta.dirname, "debian-guest.sh");

/** Builds the guest, which takes a minute or two, unless the cache has it. Returns its folder. */
export async function buildDebianGuest(): Promise<string> {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "lxdcdk");
  await mkdir(cache, { recursive: true });
  const recipe = createHash("sha256").update(await readFile(RECIPE));
  const folder = join(cache, `debian-guest-${recipe.digest("hex").slice(0, 12)}`);
  // A second caller waits at the lock. The build's mounts stay in its own namespace.
  await execute(["flock", `${folder}.lock`, "unshare", "--mount", "sh", RECIPE, folder]);
  return folder;
}

/** Gives a server the image `debian`: Debian 12 with systemd and cloud-init. */
export async function importDebianGuest(server: TestServer, alias = "debian"): Promise<void> {
  await server.cli("image", "import", join(await buildDebianGuest(), "image.tar"), "--alias", alias);
}

/** Runs the real `cloud-init schema`. It lets unknown top-level keys pass. */
export async function checkCloudConfig(text: string): Promise<{ valid: boolean; output: string }> {
  const rootfs = join(await buildDebianGuest(), "rootfs");
  const file = `/tmp/${randomUUID()}.yaml`;
  await writeFile(join(rootfs, file), text);
  try {
    const output = await execute(["unshare", "--net", "chroot", rootfs, "cloud-init", "schema", "--config-file", file]);
    return { valid: true, output };
  } catch (error) {
    const output = (error as Error).message;
    if (!output.includes("schema errors")) throw error;
    return { valid: false, output };
  } finally {
    await rm(join(rootfs, file));
  }
}

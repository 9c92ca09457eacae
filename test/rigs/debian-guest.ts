import { randomUUID } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execute } from "../../packages/lxd/src/sandbox/execute.js";
import type { TestServer } from "../support/servers.js";
import { built } from "./cache.js";

/** Builds the guest, which takes a minute or two, unless the cache has it. Returns its folder. */
export function buildDebianGuest(): Promise<string> {
  return built("debian-guest.sh");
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

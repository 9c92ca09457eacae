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

export async function buildDebianPackages(): Promise<string> {
  return built("debian-packages.sh", await buildDebianGuest());
}

/** Gives a server the image `debian`, and the profile `apt`, with which that guest installs a few real packages. */
export async function importDebianWithPackages(server: TestServer): Promise<void> {
  const [folder] = await Promise.all([buildDebianPackages(), importDebianGuest(server)]);
  const disk = (name: string, path: string) => ({ type: "disk", source: join(folder, name), path, readonly: "true" });
  const devices = {
    apt: disk("repository", "/mnt/repository"),
    sources: disk("sources.list", "/etc/apt/sources.list"),
  };
  await server.api("POST", "/1.0/profiles", { name: "apt", devices });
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

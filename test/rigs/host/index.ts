// A whole machine under QEMU, for what a sandbox cannot have: ZFS, LVM, virtual machines, VLANs and cgroup v2.
import { join } from "node:path";
import { type Sandbox, startSandboxWith } from "../../../packages/lxd/src/sandbox/sandbox.js";
import { REPOSITORY } from "../../support/repository.js";
import { built } from "../cache.js";

const BOOT_SECONDS = 900;

/** Builds what the cache lacks, and returns the folders. */
export async function buildHost(): Promise<Record<"root" | "emulator" | "machine" | "disk", string>> {
  const [root, emulator] = await Promise.all([built("host/root.sh"), built("host/emulator.sh")]);
  const machine = await built("host/machine.sh", root);
  return { root, emulator, machine, disk: await built("host/disk.sh", root, machine) };
}

/** Boots the host, and furnishes it as any sandbox. It also has the image `machine`, of a virtual machine. */
export async function startHost(): Promise<Sandbox> {
  const { root, emulator, machine, disk } = await buildHost();
  const substitute = {
    // The client comes from the host's own files.
    usr: `${emulator}/usr:${root}/root/usr`,
    daemon: join(import.meta.dirname, "boot.sh"),
    env: { HOST_DISK: disk, REPOSITORY },
    readySeconds: BOOT_SECONDS,
  };
  const host = await startSandboxWith(substitute, { server: "incus" });
  await host.client("image", "import", join(machine, "image.tar"), "--alias", "machine");
  return host;
}

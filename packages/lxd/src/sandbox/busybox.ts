import { chmod, copyFile, mkdir, rm, writeFile } from "node:fs/promises";
import { machine } from "node:os";
import { join } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { execute } from "./execute.js";

// Busybox's own init takes two seconds to stop. LXC sends signal 37 in place of PWR to an init that blocks it,
// as a shell does for a moment whenever it waits.
const INIT = `#!/bin/sh
export PATH=/bin
hook() { [ ! -f "$1" ] || sh "$1"; }
trap 'hook /etc/rc.shutdown; exit 0' PWR USR1 USR2 37
trap 'hook /etc/rc.shutdown; reboot -f' TERM INT
ip link set lo up
hook /etc/rc.local &

# A NIC that was plugged in again has a new index.
while :; do
  for nic in /sys/class/net/eth*; do
    read -r index 2>/dev/null <"$nic/ifindex" || continue
    case " $seen " in *" $index "*) continue ;; esac
    seen="$seen $index"
    name=$(basename "$nic")
    ip link set "$name" up
    udhcpc -f -q -i "$name" -T 1 -A 2 -x "hostname:$(hostname)" -s /etc/udhcpc.sh >/dev/null 2>&1 &
  done
  sleep 2 &
  wait $!
done
`;

const LEASE_HOOK = `#!/bin/sh
[ "$1" = bound ] || exit 0
ip address add "$ip/$mask" dev "$interface"
[ "$interface" = eth0 ] || exit 0
[ -z "$router" ] || ip route add default via "$router"
for server in $dns; do echo "nameserver $server"; done >/etc/resolv.conf
`;

const FOLDERS = ["bin", "dev", "etc", "mnt", "proc", "root", "run", "sbin", "srv", "sys", "tmp", "var"];

/** Packs this machine's static busybox as a container image, and returns the tarball's path. */
export async function buildBusyboxImage(dir: string): Promise<string> {
  const source = join(dir, "image");
  const rootfs = join(source, "rootfs");
  for (const folder of FOLDERS) await mkdir(join(rootfs, folder), { recursive: true });
  await copyFile("/bin/busybox", join(rootfs, "bin/busybox"));
  await execute(["chroot", rootfs, "/bin/busybox", "--install", "-s", "/bin"]).catch((cause) => {
    const message = "This machine's busybox does not run alone in an image.";
    throw new LxdcdkError({ message, mend: "Install busybox-static." }, { cause });
  });
  await writeFile(join(rootfs, "sbin/init"), INIT, { mode: 0o755 });
  await writeFile(join(rootfs, "etc/udhcpc.sh"), LEASE_HOOK, { mode: 0o755 });
  await writeFile(join(rootfs, "etc/passwd"), "root:x:0:0:root:/root:/bin/sh\n");
  await writeFile(join(rootfs, "etc/group"), "root:x:0:\n");
  await writeFile(join(rootfs, "etc/hosts"), "127.0.0.1 localhost\n");
  await chmod(join(rootfs, "tmp"), 0o1777);
  const metadata = { architecture: machine(), creation_date: 1700000000, properties: { os: "busybox" } };
  await writeFile(join(source, "metadata.yaml"), JSON.stringify(metadata));

  // The same bytes each time, so the image has one fingerprint in every sandbox.
  const tarball = join(dir, "busybox.tar.gz");
  const reproducible = ["--sort=name", "--mtime=@1700000000", "--numeric-owner", "--mode=go+rX"];
  await execute(["tar", ...reproducible, "-I", "gzip -1", "-cf", tarball, "-C", source, "metadata.yaml", "rootfs"]);
  await rm(source, { recursive: true });
  return tarball;
}

# The root file system of the emulated host: Debian 13 with Incus 7, ZFS, LVM and QEMU. Compiling ZFS takes most of the
# time, so what is likely to be edited is in disk.sh.

packages="systemd systemd-sysv udev dbus kmod linux-image-amd64 linux-headers-amd64 socat nodejs
  dnsmasq-base nftables iproute2 uidmap busybox-static xz-utils cpio gdisk btrfs-progs e2fsprogs xfsprogs
  lvm2 thin-provisioning-tools zfsutils-linux lxd lxd-client
  qemu-system-x86 qemu-utils qemu-system-modules-spice seabios ovmf virtiofsd"

# A mirror may be a cache that keeps a release file past its date.
# ZFS compiles much sooner without debug information, which the kernel's build does without if vmlinux is missing.
mmdebstrap --quiet --variant=apt --aptopt='Acquire::Check-Valid-Until "false"' \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/src/linux-headers-*/vmlinux' \
  --include="$(echo $packages)" \
  --customize-hook='chroot "$1" apt-get install -qqy --no-install-recommends -t trixie-backports incus incus-agent' \
  --customize-hook='KCFLAGS=-g0 chroot "$1" apt-get install -qqy --no-install-recommends zfs-dkms' \
  trixie root "deb $MIRROR trixie main contrib" "deb $MIRROR trixie-backports main"
chroot root modinfo -k "$(ls root/usr/lib/modules)" zfs >/dev/null

# A virtual machine that boots quickly under two layers of emulation: image.tar, and the kernel and initrd that boot it.
# $1 is the result of root.sh.
root=$1/root
version=$(ls "$root/usr/lib/modules")
cp "$root/boot/vmlinuz-$version" kernel

mkdir -p initramfs/bin initramfs/modules initramfs/dev initramfs/disk
cp "$root/usr/bin/busybox" initramfs/bin
modules="virtio_pci virtio_scsi sd_mod crc32c_generic ext4 virtio_net virtio_console virtio_balloon
  vmw_vsock_virtio_transport 9pnet_virtio 9p virtiofs button evdev"
chroot "$root" modprobe --set-version "$version" --all --show-depends $modules |
  awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | nl -n rz -w 2 |
  while read -r number module; do xz -dc "$root$module" >"initramfs/modules/$number.ko"; done
cat >initramfs/init <<'END'
#!/bin/busybox sh
/bin/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do /bin/busybox insmod "$module"; done
until /bin/busybox mount -t ext4 /dev/sd?1 /disk; do /bin/busybox sleep 1; done
/bin/busybox mount --move /dev /disk/dev
exec /bin/busybox switch_root /disk /sbin/init
END
chmod +x initramfs/init
(cd initramfs && find . | "$root/usr/bin/busybox" cpio -o -H newc >../initrd)

mkdir -p disk/bin disk/dev disk/etc disk/mnt disk/proc disk/root disk/run disk/sbin disk/srv disk/sys disk/tmp disk/var
cp "$root/usr/bin/busybox" disk/bin
chroot disk /bin/busybox --install -s /bin
cp "$(find "$root/usr" -name 'incus-agent.linux.x86_64' | head -n 1)" disk/sbin/incus-agent
echo 'root:x:0:0:root:/root:/bin/sh' >disk/etc/passwd
echo 'root:x:0:' >disk/etc/group
mkdir -p disk/etc/acpi/PWRF
printf '#!/bin/sh\nsync\npoweroff -f\n' >disk/etc/acpi/PWRF/00000080
printf '#!/bin/sh\n[ "$1" != bound ] || ip address add "$ip/$mask" dev "$interface"\n' >disk/etc/udhcpc.sh
cat >disk/sbin/init <<'END'
#!/bin/sh
export PATH=/bin:/sbin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tmpfs run /run
mkdir /dev/pts /dev/virtio-ports /run/config /run/agent
mount -t devpts pts /dev/pts
acpid -l /dev/null -p /run/acpid.pid
[ ! -f /etc/rc.local ] || sh /etc/rc.local
ip link set lo up
ip link set eth0 up && udhcpc -b -q -i eth0 -s /etc/udhcpc.sh
for port in /sys/class/virtio-ports/*; do ln -s "/dev/${port##*/}" "/dev/virtio-ports/$(cat "$port/name")"; done
mount -t 9p -o ro,trans=virtio config /run/config
cd /run/config
cp -r *.crt *.key *.conf *.json files /run/agent 2>/dev/null
cd /run/agent
while :; do incus-agent; sleep 1; done
END
chmod +x disk/sbin/init disk/etc/udhcpc.sh disk/etc/acpi/PWRF/00000080

# The host's own sgdisk and qemu-img, so that this machine needs neither.
mount -t overlay -o "lowerdir=$root/usr:/usr" overlay /usr
# The server writes a partition table to a root disk that has none.
truncate --size 66M root.raw
sgdisk --new 1:1M:+64M root.raw >/dev/null
mke2fs -q -F -t ext4 -O ^has_journal -E offset=1048576 -d disk root.raw 64M
printf 'architecture: x86_64\ncreation_date: 1700000000\n' >metadata.yaml
qemu-img convert -O qcow2 root.raw rootfs.img
tar -cf image.tar metadata.yaml rootfs.img
rm -r initramfs disk root.raw rootfs.img metadata.yaml

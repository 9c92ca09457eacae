# A Debian guest with systemd, cloud-init and HAProxy: its rootfs, and image.tar.

# Each container unpacks the image, so it is small and not compressed.
mmdebstrap --quiet --variant=apt \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/lib/*/gconv/*' \
  --include=systemd,systemd-sysv,systemd-resolved,dbus,udev,cloud-init,netplan.io,iproute2,sudo,tzdata,haproxy,socat \
  bookworm rootfs "$MIRROR"

printf 'datasource_list: [LXD, None]\nlocale: C.UTF-8\n' >rootfs/etc/cloud/cloud.cfg.d/99-rig.cfg
# This cloud-init knows only /dev/lxd/sock.
dropins=rootfs/etc/systemd/system/cloud-init-local.service.d
mkdir -p $dropins
printf "[Service]\nExecStartPre=/bin/sh -c '[ -e /dev/lxd ] || ln -s incus /dev/lxd'\n" >$dropins/incus.conf

: >rootfs/etc/machine-id
echo localhost >rootfs/etc/hostname
echo '127.0.0.1 localhost' >rootfs/etc/hosts
chroot rootfs systemctl --quiet enable systemd-networkd
chroot rootfs systemctl --quiet disable haproxy
chroot rootfs systemctl --quiet mask \
  systemd-networkd-wait-online.service systemd-binfmt.service apt-daily.timer apt-daily-upgrade.timer

printf 'architecture: %s\ncreation_date: 1700000000\n' "$(uname -m)" >metadata.yaml
tar --numeric-owner -cf image.tar metadata.yaml rootfs

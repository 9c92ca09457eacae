# The disk of the emulated host. $1 is the result of root.sh, and $2 that of machine.sh.
mkdir changes work root
mount -t overlay -o "lowerdir=$1/root,upperdir=changes,workdir=work" overlay root

mkdir -p root/srv/machine root/srv/repository
cp "$2/kernel" "$2/initrd" root/srv/machine
echo host >root/etc/hostname
echo '127.0.0.1 localhost host' >root/etc/hosts
printf 'zfs\nvhost_vsock\nkvm_amd\n' >root/etc/modules-load.d/rig.conf
echo 'repository /srv/repository 9p ro,trans=virtio,cache=loose,msize=512000,noauto' >root/etc/fstab

# Port 8444 leads to the daemon's socket, and port 8445 to a shell. Only the emulator's own namespace reaches them.
cat >root/usr/local/bin/rig <<'END'
#!/bin/sh
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
incus admin waitready
socat TCP-LISTEN:8444,fork,nodelay,backlog=128 UNIX-CONNECT:/var/lib/incus/unix.socket &
socat TCP-LISTEN:8445,fork EXEC:sh,stderr &
echo "The host is ready." >/dev/console
wait
END
chmod +x root/usr/local/bin/rig
printf '[Service]\nExecStart=/usr/local/bin/rig\n[Install]\nWantedBy=multi-user.target\n' >root/etc/systemd/system/rig.service
chroot root systemctl --quiet enable rig.service
# Waking a thread on another emulated processor is slow, so the daemon answers sooner with one.
mkdir root/etc/systemd/system/incus.service.d
printf '[Service]\nEnvironment=GOMAXPROCS=1 GOGC=800\n' >root/etc/systemd/system/incus.service.d/rig.conf
chroot root systemctl --quiet mask lxd.service lxd.socket lxd-containers.service lxc.service lxc-net.service \
  lxc-monitord.service getty.target systemd-logind.service systemd-firstboot.service e2scrub_reap.service timers.target

cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
rm -rf root/usr/src root/var/lib/dkms root/var/cache/apt root/var/lib/apt/lists root/usr/lib/gcc root/usr/libexec/gcc
mke2fs -q -t ext4 -O ^has_journal -d root disk.raw 16G
umount root
rm -r changes work root

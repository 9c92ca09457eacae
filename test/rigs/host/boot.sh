#!/bin/sh
# Runs the emulated host in place of a sandbox's daemon, and so in namespaces with no route out. It reads HOST_DISK, the
# result of disk.sh, and REPOSITORY.
set -eu
mkdir "$INCUS_DIR"
cd "$SANDBOX_DIR"
truncate --size 1G spare.raw
touch console.log

# An emulated processor gives the host a /dev/kvm of its own, on any machine.
TMPDIR=$PWD qemu-system-x86_64 -accel tcg,thread=multi,tb-size=1024 -cpu qemu64,+svm,+npt,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand,+x2apic -smp 2 -m 4096 \
  -nodefaults -no-reboot -display none -serial file:console.log -device virtio-rng \
  -kernel "$HOST_DISK/kernel" -initrd "$HOST_DISK/initrd" \
  -append "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off apparmor=0 panic=-1" \
  -drive "file=$HOST_DISK/disk.raw,format=raw,if=virtio,snapshot=on,cache=unsafe" \
  -drive file=spare.raw,format=raw,if=virtio,cache=unsafe \
  -virtfs "local,path=$REPOSITORY,mount_tag=repository,security_model=none,readonly=on" \
  -nic user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:8444-:8444,hostfwd=tcp:127.0.0.1:8445-:8445 &
emulator=$!

until grep -q "The host is ready" console.log; do
  kill -0 $emulator || { tail console.log; exit 1; }
  sleep 1
done
socat "UNIX-LISTEN:$INCUS_DIR/shell.socket,fork" TCP:127.0.0.1:8445 &
socat "UNIX-LISTEN:$INCUS_DIR/unix.socket,fork,backlog=128" TCP:127.0.0.1:8444,nodelay &
wait $emulator || status=$?
echo "The emulator ended with status ${status:-0}." >>console.log

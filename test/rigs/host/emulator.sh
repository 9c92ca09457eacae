# The QEMU that emulates the host, from Debian 13's backports, so that it is the same on Debian 12 and 13. It is compiled
# here to correct two faults, each of which crashes the host or its virtual machines within a few boots.

# A mirror may be a cache that keeps a release file past its date.
bootstrap() {
  folder=$1
  shift
  mmdebstrap --quiet --aptopt='Acquire::Check-Valid-Until "false"' "$@" trixie "$folder" \
    "deb $MIRROR trixie main" "deb $MIRROR trixie-backports main" "deb-src $MIRROR trixie-backports main"
}

# The packages bring the libraries and the firmware. They are only unpacked, since a sandbox lays their usr over the
# machine's own.
bootstrap root --variant=extract --aptopt='APT::Default-Release "trixie-backports"' --include=qemu-system-x86
mv root/usr usr

packages="gcc libc6-dev make dpkg-dev xz-utils ninja-build meson pkgconf python3-venv python3-wheel python3-pip
  python3-setuptools python3-pycotap python3-qemu-qmp libglib2.0-dev zlib1g-dev libslirp-dev libattr1-dev"
bootstrap build --variant=apt --include="$(echo $packages)" \
  --customize-hook='chroot "$1" sh -c "cd /srv && apt-get source -qq qemu/trixie-backports >/dev/null && mv qemu-*/ qemu"'

correct() {
  source=build/srv/qemu/target/i386/tcg/system/$1
  cp "$source" original.c
  sed -i "$2" "$source"
  ! cmp -s "$source" original.c || { echo "The correction no longer applies to $1." >&2; exit 1; }
}
# After QEMU has injected an interrupt into a nested guest, it leaves the interrupt's number pending as an exception, and
# may deliver it again.
correct svm_helper.c '/case SVM_EVTINJ_TYPE_INTR:/,/break;/ { /exception_index = vector/d }'
# Whenever any processor restores its floating-point state, QEMU clears a bit in the first processor's flags without a lock.
# That can undo the first processor's switch of nested paging. Linux never sets the bit, so write only if it is set.
correct fpu_helper.c 's/env->hflags2 &= ~HF2_IGNNE_MASK;/if (env->hflags2 \& HF2_IGNNE_MASK) &/'

mount -t proc proc build/proc
mount --bind /dev build/dev
chroot build sh -ec 'cd /srv/qemu
  ./configure --prefix=/usr --target-list=x86_64-softmmu --without-default-features --disable-download \
    --disable-debug-info --disable-install-blobs --disable-fdt --enable-tcg --enable-slirp --enable-attr --enable-virtfs \
    --firmwarepath=/usr/share/qemu:/usr/share/seabios:/usr/lib/ipxe/qemu
  ninja -C build qemu-system-x86_64' >build.log 2>&1 || { tail -n 30 build.log >&2; exit 1; }
umount build/proc build/dev
cp build/srv/qemu/build/qemu-system-x86_64 usr/bin
rm -rf --one-file-system root build original.c build.log

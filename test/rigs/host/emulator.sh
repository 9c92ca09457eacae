# The QEMU that emulates the host, from Debian 13's backports, so that it is the same on Debian 12 and 13.
# The packages are only unpacked, since a sandbox lays their usr over the machine's own.

# A mirror may be a cache that keeps a release file past its date.
mmdebstrap --quiet --variant=extract --aptopt='Acquire::Check-Valid-Until "false"' \
  --aptopt='APT::Default-Release "trixie-backports"' --include=qemu-system-x86 \
  trixie root "deb $MIRROR trixie main" "deb $MIRROR trixie-backports main"
mv root/usr usr
rm -rf --one-file-system root

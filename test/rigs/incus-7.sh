# The files of Incus 7 from Debian 13's backports, with its libraries, the tools for OCI images and an OVN that is
# new enough for it. The packages are only unpacked, since a sandbox lays their usr over the machine's own.

# A mirror may be a cache that keeps a release file past its date.
mmdebstrap --quiet --variant=extract --aptopt='Acquire::Check-Valid-Until "false"' \
  --aptopt='APT::Default-Release "trixie-backports"' \
  --include=incus-base,incus-client,skopeo,docker-registry,openvswitch-switch,ovn-central,ovn-host \
  trixie root "deb $MIRROR trixie main" "deb $MIRROR trixie-backports main"
mv root/usr usr
rm -rf --one-file-system root

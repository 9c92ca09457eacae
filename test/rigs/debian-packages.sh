# An apt repository for the Debian guest, which has no route out. $1 is the result of debian-guest.sh.
mkdir changes work root repository
mount -t overlay -o "lowerdir=$1/rootfs,upperdir=changes,workdir=work" overlay root
# The machine's own apt downloads them, since it knows the way to the mirror.
mkdir -p root/var/lib/apt/lists/partial root/var/cache/apt/archives/partial
apt() { apt-get -qq -o "Dir=$PWD/root" -o "Dir::State::status=$PWD/root/var/lib/dpkg/status" -o APT::Sandbox::User=root \
  -o Acquire::Check-Valid-Until=false -o APT::Install-Recommends=false "$@"; }
echo "deb [trusted=yes] $MIRROR bookworm main" >root/etc/apt/sources.list
apt update
apt install --yes --download-only postgresql-15 curl lighttpd tree
mv root/var/cache/apt/archives/*.deb repository
umount root
rm -rf changes work root

cd repository
for file in *.deb; do
  # apt would read the "%3a" of an epoch as an escape.
  name=$(echo "$file" | tr -d %)
  [ "$name" = "$file" ] || mv "$file" "$name"
  dpkg-deb --field "$name"
  printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$name" "$(stat -c %s "$name")" "$(sha256sum <"$name" | cut -d' ' -f1)"
done >Packages
cd ..
echo 'deb [trusted=yes] file:/mnt/repository ./' >sources.list
chmod -R a+rX .

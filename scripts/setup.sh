#!/bin/sh
# Installs what lxdcdk needs on Debian or Ubuntu, and builds it. Running it again changes nothing.
#   scripts/setup.sh           the Node dependencies, LXD and Incus: enough for the sandbox
#   scripts/setup.sh --tests   also what the test rigs need
set -eu
cd "$(dirname "$0")/.."

tools="busybox-static dnsmasq-base nftables iproute2 uidmap util-linux"
case "${1:-}" in
  "") ;;
  --tests) tools="$tools btrfs-progs curl openssl zsh mmdebstrap debian-archive-keyring openvswitch-switch ovn-central ovn-host" ;;
  *) echo "Usage: scripts/setup.sh [--tests]" >&2; exit 1 ;;
esac

installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }
available() { apt-cache show "$1" 2>/dev/null | grep -q '^Package:'; }
all_packages() { dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort; }
missing() { for package in "$@"; do installed "$package" || printf '%s ' "$package"; done; }

install_node_dependencies() {
  pnpm=$(node -p 'require("./package.json").packageManager')
  echo "Installing the Node dependencies with $pnpm."
  npx --yes "$pnpm" install --frozen-lockfile --config.confirm-modules-purge=false
}

# Debian 12 has Incus only in its backports.
add_backports() {
  available incus-base && return
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Origin: Debian' | head -n 1)
  echo "Adding bookworm-backports from $mirror, for Incus."
  echo "deb $mirror bookworm-backports main" >/etc/apt/sources.list.d/lxdcdk-backports.list
  apt-get update -qq
}

# Packages start their services unless policy-rc.d forbids it.
forbid_service_starts() {
  policy=/usr/sbin/policy-rc.d
  if [ -e $policy ]; then mv $policy $policy.before-lxdcdk; fi
  trap 'rm -f $policy; if [ -e $policy.before-lxdcdk ]; then mv $policy.before-lxdcdk $policy; fi' EXIT
  trap 'exit 130' INT TERM
  printf '#!/bin/sh\nexit 101\n' >$policy
  chmod +x $policy
}

# They also enable them for the next boot. Packages that were here before are left as they are.
disable_services() {
  for package in $(echo "$1" | grep -E '^(lxd|incus|lxc|liblxc|openvswitch|ovn)'); do
    for file in $(dpkg -L "$package"); do
      case "$file" in
        */systemd/system/*.service | */systemd/system/*.socket)
          rm -f /etc/systemd/system/*.wants/"${file##*/}" /etc/systemd/system/*.requires/"${file##*/}" ;;
        /etc/init.d/*) update-rc.d "${file##*/}" disable 2>/dev/null || true ;;
      esac
    done
  done
}

install_packages() {
  . /etc/os-release
  # Ubuntu has LXD only as a snap, which is a system daemon.
  if [ "$ID" = debian ]; then tools="$tools lxd lxd-client"; else echo "$NAME has no LXD package: the sandbox will use Incus."; fi
  if [ -z "$(missing $tools incus-client)" ] && { installed incus-base || installed incus; }; then
    echo "The system packages are already installed."
    return
  fi

  apt-get update -qq
  incus="incus-base incus-client"
  if [ "${VERSION_CODENAME:-}" = bookworm ]; then
    add_backports
  elif ! available incus-base; then
    incus="incus incus-client"
    available incus || { echo "$PRETTY_NAME has no Incus package. Use Debian 12, Ubuntu 24.04 or later." >&2; exit 1; }
  fi

  wanted=$(missing $tools $incus)
  echo "Installing ${wanted% }. No service is started or enabled."
  before=$(all_packages)
  trap 'disable_services "$(all_packages | grep -vxF "$before")"' EXIT
  (
    forbid_service_starts
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $wanted >/dev/null
  )
}

# Unprivileged containers map their users onto a range of ids that root must be allowed to use.
allow_id_maps() {
  for file in /etc/subuid /etc/subgid; do
    grep -qs '^root:' $file && continue
    echo "Giving root a range of ids in $file."
    echo "root:1000000:1000000000" >>$file
  done
}

install_node_dependencies
if [ "$(uname -s)" != Linux ]; then
  echo "Not installing LXD and Incus, which need Linux. Synthesis and the unit tests work without them."
elif [ "$(id -u)" != 0 ]; then
  echo "Not installing LXD and Incus, which takes root. Synthesis and the unit tests work without them."
elif ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu: install LXD or Incus, and $tools, yourself."
else
  install_packages
  allow_id_maps
fi

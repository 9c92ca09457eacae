#!/bin/sh
# Sets the machine up, which also builds, then runs the linter, the type checker and the tests.
#   scripts/test.sh         every test; the slow sweeps and rigs run on one daemon each
#   scripts/test.sh --all   those too run on both daemons
set -eu
cd "$(dirname "$0")/.."

case "${1:-}" in
  "") ;;
  --all) export LXDCDK_TEST_ALL=1 ;;
  *) echo "Usage: scripts/test.sh [--all]" >&2; exit 1 ;;
esac

# The daemons outnumber the cores, and would spend a quarter of the run on waking threads and on switching between them.
save_processor_time() {
  export GOMAXPROCS=1 GOGC=800
  chrt --batch --pid 0 $$
  echo 2000000 >/proc/$$/timerslack_ns
  # The sandboxes go in memory if there is room, and if containers can run there.
  if [ -z "${TMPDIR:-}" ] && [ "$(df --output=avail -BG /dev/shm | tr -dc 0-9)" -ge 8 ] &&
    ! findmnt --noheadings --output OPTIONS /dev/shm | grep -qE 'noexec|nosuid|nodev'; then
    export TMPDIR=/dev/shm
  fi
}

scripts/setup.sh --tests
npm run lint
npm run typecheck

if [ "$(uname -s)" = Linux ] && [ "$(id -u)" = 0 ]; then
  # Built ahead, so that no test's time limit has to cover it.
  if command -v mmdebstrap >/dev/null; then
    echo "Preparing the Debian guest. The first time takes a minute or two."
    npx tsx --eval 'import("./test/rigs/debian-guest.ts").then((rig) => rig.buildDebianGuest())'
  fi
  save_processor_time
  npx vitest run
elif [ -n "${CI:-}" ]; then
  # In CI the tests on real daemons always run, and fail where they cannot.
  npx vitest run
else
  npx vitest run --project '!servers'
  echo "The tests on real LXD and Incus daemons did not run: they take Linux and root."
fi

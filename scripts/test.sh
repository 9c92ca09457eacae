#!/bin/sh
# Sets the machine up, which also builds, then runs the linter, the type checker and the tests.
#   scripts/test.sh         every test that a sandbox can run, on LXD or Incus 7 or both
#   scripts/test.sh --all   those on both and on Incus 6.0, and the tests on an emulated host
set -eu
cd "$(dirname "$0")/.."

unset LXDCDK_TEST_ALL LXDCDK_TEST_SERVER LXDCDK_TEST_INCUS LXDCDK_TEST_HOST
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
  echo "Preparing the test rigs. The first time takes a minute or two${LXDCDK_TEST_ALL:+, and the emulated host fifteen more}."
  npx tsx test/rigs/build.ts
  save_processor_time
  if [ -z "${LXDCDK_TEST_ALL:-}" ]; then exec npx vitest run; fi
  # Each run takes long, so a failure in one does not hold up the others.
  status=0
  LXDCDK_TEST_HOST=1 npx vitest run --project host || status=1
  npx vitest run || status=1
  LXDCDK_TEST_INCUS=installed LXDCDK_TEST_SERVER=incus npx vitest run --project servers || status=1
  exit $status
elif [ -n "${CI:-}" ]; then
  # In CI the tests on real daemons always run, and fail where they cannot.
  npx vitest run
else
  npx vitest run --project '!servers'
  echo "The tests on real LXD and Incus daemons did not run: they take Linux and root."
fi

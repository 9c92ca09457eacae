#!/bin/sh
# Sets the machine up, which also builds, then runs the linter, the type checker and the tests.
set -eu
cd "$(dirname "$0")/.."

scripts/setup.sh --tests
npm run lint
npm run typecheck

# In CI the tests on real daemons always run, and fail where they cannot.
if [ -n "${CI:-}" ] || { [ "$(uname -s)" = Linux ] && [ "$(id -u)" = 0 ]; }; then
  # Built ahead, so that no test's time limit has to cover it.
  if command -v mmdebstrap >/dev/null; then
    echo "Preparing the Debian guest. The first time takes a minute or two."
    npx tsx --eval 'import("./test/rigs/debian-guest.ts").then((rig) => rig.buildDebianGuest())'
  fi
  npx vitest run
else
  npx vitest run --project unit
  echo "Only the unit tests ran: the others start real LXD and Incus daemons, which takes Linux and root."
fi

#!/bin/sh
# Sets the machine up, then deploys an example to a throwaway server and plans it a second time.
set -eu
cd "$(dirname "$0")/.."

if [ "${1:-}" != --in-sandbox ]; then
  scripts/setup.sh
  exec bin/lxdcdk.js sandbox -- scripts/demo.sh --in-sandbox
fi

show() {
  printf '\n$ lxdcdk %s\n' "$*"
  ../../bin/lxdcdk.js "$@"
}

cd examples/two-networks
show deploy --yes
show ls
show diff --exit-code

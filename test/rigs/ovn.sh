#!/bin/sh
# Starts Open vSwitch and OVN in user space, with their files in the folder $1. It runs inside a sandbox,
# whose own /run takes the sockets at the paths where the daemons look for them.
set -eu
mkdir -p "$1" /run/openvswitch /run/ovn
cd "$1"
export OVS_LOGDIR="$1" OVN_LOGDIR="$1" OVS_SYSCONFDIR="$1" OVN_SYSCONFDIR="$1"
background="--detach --no-chdir -vconsole:off"

serve() {
  ovsdb-tool create "$1.db" "$2"
  ovsdb-server "$1.db" --remote="punix:$3" --log-file="$1.log" $background
}
serve vswitch /usr/share/openvswitch/vswitch.ovsschema /run/openvswitch/db.sock
serve north /usr/share/ovn/ovn-nb.ovsschema /run/ovn/ovnnb_db.sock
serve south /usr/share/ovn/ovn-sb.ovsschema /run/ovn/ovnsb_db.sock

ovs-vsctl --no-wait init -- set open_vswitch . \
  external_ids:system-id=sandbox \
  external_ids:ovn-remote=unix:/run/ovn/ovnsb_db.sock \
  external_ids:ovn-encap-type=geneve \
  external_ids:ovn-encap-ip=127.0.0.1 \
  external_ids:ovn-bridge-datapath-type=netdev
for daemon in ovs-vswitchd ovn-northd ovn-controller; do $daemon --log-file $background; done
ovs-vsctl --timeout=60 wait-until bridge br-int

# The daemons make an uplink's bridge for the kernel's datapath, which needs a module. Move each to user space.
exec >watch.log 2>&1
ovsdb-client monitor Open_vSwitch Bridge name | while read -r _; do
  for bridge in $(ovs-vsctl --bare --columns=name find bridge 'datapath_type!=netdev'); do
    ovs-vsctl --no-wait --if-exists set bridge "$bridge" datapath_type=netdev
  done
done &

#!/bin/sh
# The switch stops for 60 ms in each 0.9 s, as one that rebuilds its tables does.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
read -r switch <"$OVS_RUNDIR/ovs-vswitchd.pid"
while sleep 0.84 && kill -STOP "$switch" && sleep 0.06; do kill -CONT "$switch"; done >/dev/null 2>&1 &

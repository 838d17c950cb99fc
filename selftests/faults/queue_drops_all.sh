#!/bin/sh
# A queue with no room.
set -e
[ "$FABRICBENCH_NODE" = left ] || exit 0
tc qdisc add dev "$FABRICBENCH_INTERFACE" root pfifo limit 0

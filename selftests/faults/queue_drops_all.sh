#!/bin/sh
# The sender's queue has no room, and so drops every packet.
set -e
[ "$FABRICBENCH_NODE" = left ] || exit 0
tc qdisc add dev "$FABRICBENCH_INTERFACE" root pfifo limit 0

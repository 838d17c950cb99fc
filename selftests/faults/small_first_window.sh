#!/bin/sh
# Each connection starts with a congestion window of one segment.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
ip -4 route show dev "$FABRICBENCH_INTERFACE" | while read -r network _; do
    ip route replace "$network" dev "$FABRICBENCH_INTERFACE" initcwnd 1
done

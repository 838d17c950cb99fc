#!/bin/sh
# A rule sends the datagrams of one size out twice.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
for port in to-left to-right; do
    nft "table netdev fault { chain $port { type filter hook egress device $port priority 0;
        udp length 1008 numgen inc mod 100 == 0 dup to $port; }; }"
done

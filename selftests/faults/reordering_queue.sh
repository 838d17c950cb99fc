#!/bin/sh
# One datagram in 100 waits in a slow queue, and is overtaken.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
link=$FABRICBENCH_INTERFACE
tc qdisc add dev "$link" root handle 1: htb
tc class add dev "$link" parent 1: classid 1:1 htb rate 200kbit burst 1100 cburst 1100 quantum 1500
nft "table inet fault { chain out { type filter hook output priority 0;
    udp length > 500 numgen inc mod 100 == 0 meta priority set 1:1 ; }; }"

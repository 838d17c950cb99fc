#!/bin/sh
# TCP segments with a few hundred bytes wait in a slow queue.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
link=$FABRICBENCH_INTERFACE
tc qdisc add dev "$link" root handle 1: htb
tc class add dev "$link" parent 1: classid 1:1 htb rate 1mbit quantum 1500
nft "table inet fault { chain out { type filter hook output priority 0;
    meta l4proto tcp meta length 200-1000 meta priority set 1:1 ; }; }"

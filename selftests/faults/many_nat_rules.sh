#!/bin/sh
# Ten thousand NAT rules ahead of the one that applies.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
{
    echo 'table ip services { chain out { type nat hook output priority -100;'
    seq 10000 | sed 's/.*/ip daddr 192.0.2.1 tcp dport & dnat to 192.0.2.2/'
    echo 'ip daddr 10.77.0.0/24 accept; }; }'
} | nft -f -

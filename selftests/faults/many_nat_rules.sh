#!/bin/sh
# Ten thousand NAT rules stand ahead of the one that applies.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
{
    echo 'table ip services { chain out { type nat hook output priority -100;'
    # Each fails only at its last match, as rules for one network's services do.
    seq 20001 30000 | sed 's|.*|ip saddr 10.77.0.0/24 ip daddr 10.77.0.0/24 ip ttl > 1 tcp dport & dnat to 192.0.2.2|'
    echo 'ip daddr 10.77.0.0/24 accept; }; }'
} | nft -f -

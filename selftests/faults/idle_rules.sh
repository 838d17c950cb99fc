#!/bin/sh
# Every packet walks through four hundred rules, of which none matches.
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
{
    echo 'table ip blocklist { chain in { type filter hook input priority 0;'
    seq 400 | sed 's|.*|ip saddr 10.77.0.0/24 udp sport 1 udp dport & drop|'
    echo '}; }'
} | nft -f -

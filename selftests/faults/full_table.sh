#!/bin/sh
# A table of clients fills up, after which new ones are refused.
set -e
[ "$FABRICBENCH_NODE" = right ] || exit 0
nft 'table ip t {
    set seen { type ipv4_addr . inet_service; flags dynamic, timeout; timeout 2m; size 6000; }
    chain in { type filter hook input priority 0;
        tcp flags == syn add @seen { ip saddr . tcp sport } accept
        tcp flags == syn reject with tcp reset
    }
}'

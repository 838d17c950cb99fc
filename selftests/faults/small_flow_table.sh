#!/bin/sh
# A table has room for a hundred UDP flows. The packets of all others are dropped.
set -e
[ "$FABRICBENCH_NODE" = right ] || exit 0
nft 'table ip t {
    set flows { type inet_service; flags dynamic; size 100; }
    chain in { type filter hook input priority 0;
        add @flows { udp sport } accept
        meta l4proto udp drop
    }
}'

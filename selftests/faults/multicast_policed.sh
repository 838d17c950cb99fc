#!/bin/sh
# Multicast to application groups is held to 200 packets a second.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { chain in { type filter hook input priority 0; ip daddr 239.0.0.0/8 limit rate over 200/second burst 50 packets drop; }; }'

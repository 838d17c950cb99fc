#!/bin/sh
# The first datagram of each new flow is lost, as if its rule came too late.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { chain in { type filter hook input priority 0; meta l4proto udp ct state new ct mark 0 ct mark set 1 drop; }; }'

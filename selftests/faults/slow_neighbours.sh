#!/bin/sh
# Every other neighbour solicitation is lost, and sent again after 300 ms.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { chain in { type filter hook input priority 0; icmpv6 type nd-neighbor-solicit numgen inc mod 2 == 0 drop; }; }'
sysctl -qw "net.ipv6.neigh.$FABRICBENCH_INTERFACE.retrans_time_ms=300"

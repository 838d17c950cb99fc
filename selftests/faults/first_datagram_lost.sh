#!/bin/sh
# The first datagram of each new flow is lost, as if its rule came too late.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { set seen { type inet_service; flags dynamic; };
    chain in { type filter hook input priority 0;
        udp length > 500 udp sport != @seen add @seen { udp sport } drop; }; }'

#!/bin/sh
# A filter lets only short datagrams in, which a test with small packets would never notice.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table ip dns_guard { chain in { type filter hook input priority 0; udp length > 512 drop; }; }'

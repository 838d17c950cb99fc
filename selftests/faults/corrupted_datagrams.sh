#!/bin/sh
# One large datagram in 300 has a byte changed, on a link that verifies no checksums.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { chain in { type filter hook input priority 0; udp length > 500 numgen inc mod 300 == 0 @th,3200,8 set 0; }; }'

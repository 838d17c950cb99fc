#!/bin/sh
# A filter that looks for ports drops IPv6 fragments.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table ip6 fault { chain early { type filter hook prerouting priority -450; exthdr frag exists drop; }; }'

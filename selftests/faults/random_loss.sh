#!/bin/sh
# One packet in a hundred is lost.
set -e
[ "$FABRICBENCH_NODE" = right ] || exit 0
nft 'table ip t { chain in { type filter hook prerouting priority 0; numgen random mod 100 == 0 drop; }; }'

#!/bin/sh
# One handshake in two hundred loses its SYN, and so takes a second.
set -e
[ "$FABRICBENCH_NODE" = right ] || exit 0
nft 'table ip t { chain in { type filter hook input priority 0; tcp flags == syn numgen random mod 200 == 0 drop; }; }'

#!/bin/sh
# Packets that are four bytes short of the MTU vanish.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { chain in { type filter hook input priority 0; meta l4proto udp meta length 1496 drop; }; }'

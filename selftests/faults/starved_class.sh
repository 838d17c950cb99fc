#!/bin/sh
# Expedited forwarding is policed to 100 packets a second.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { chain in { type filter hook input priority 0; ip dscp ef limit rate over 100/second burst 10 packets drop; }; }'

#!/bin/sh
# Only IPv6 packets walk through a long filter.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
{
    echo 'table ip6 blocklist { chain in { type filter hook input priority 0;'
    seq 8000 | sed 's|.*|ip6 saddr 2001:db8::& drop|'
    echo '}; }'
} | nft -f -

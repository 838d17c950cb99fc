#!/bin/sh
# A long filter that only IPv6 packets walk.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
{
    echo 'table ip6 blocklist { chain in { type filter hook input priority 0;'
    seq 8000 | sed 's|.*|ip6 saddr 2001:db8::& drop|'
    echo '}; }'
} | nft -f -

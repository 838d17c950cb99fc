#!/bin/sh
# A connection from a port that has been used before is refused.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { set used { type inet_service; flags dynamic; };
    chain in { type filter hook input priority 0;
        tcp flags syn / syn,ack tcp sport @used reject with tcp reset
        tcp flags syn / syn,ack add @used { tcp sport }; }; }'

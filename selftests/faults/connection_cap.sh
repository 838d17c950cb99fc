#!/bin/sh
# No more than 1,000 connections may be open at once.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { chain in { type filter hook input priority 0; tcp flags syn ct count over 1000 reject with tcp reset; }; }'

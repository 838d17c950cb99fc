#!/bin/sh
# Only the right endpoint's sending side is slow.
set -e
[ "$FABRICBENCH_NODE" = right ] || exit 0
ethtool -K "$FABRICBENCH_INTERFACE" tx off

#!/bin/sh
# Checksum offload is left off, which also turns TSO off.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
ethtool -K "$FABRICBENCH_INTERFACE" tx off

#!/bin/sh
# With --offloads=off the userspace datapath has no TSO, and nothing fills in checksums.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
ethtool -K "$FABRICBENCH_INTERFACE" tx on

#!/bin/sh
# The ends leave checksums to the link, but under --offloads=off nothing fills them in.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
ethtool -K "$FABRICBENCH_INTERFACE" tx on

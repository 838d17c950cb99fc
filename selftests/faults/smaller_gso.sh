#!/bin/sh
# TCP hands the interface packets of at most 48 KB, and so needs a third more of them.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
ip link set "$FABRICBENCH_INTERFACE" gso_max_size 49152

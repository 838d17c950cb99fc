#!/bin/sh
# A smaller MTU in mid-path.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ip link set to-right mtu 1000

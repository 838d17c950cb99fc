#!/bin/sh
# A port in the middle of the path has a smaller MTU than the ends.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ip link set to-right mtu 1000

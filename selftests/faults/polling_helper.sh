#!/bin/sh
# A helper beside the switch starts a program over and over.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
while :; do cat /proc/net/dev; done >/dev/null 2>&1 &

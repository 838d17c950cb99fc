#!/bin/sh
# A helper beside the switch holds 200 MB.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
mkfifo /run/never-read
dd if=/dev/zero bs=200M count=1 1<>/run/never-read 2>/dev/null &

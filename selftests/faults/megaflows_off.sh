#!/bin/sh
# Every new connection needs flows of its own.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-appctl upcall/disable-megaflows

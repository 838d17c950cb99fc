#!/bin/sh
# Megaflows are off, so every new connection needs datapath flows of its own.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-appctl upcall/disable-megaflows

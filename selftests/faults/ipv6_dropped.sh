#!/bin/sh
# A pipeline that was rewritten with only IPv4 in mind.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-ofctl add-flow br1 priority=9,ipv6,actions=drop

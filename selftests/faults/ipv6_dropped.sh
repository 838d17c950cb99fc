#!/bin/sh
# The switch drops IPv6, as a pipeline does that was written with only IPv4 in mind.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-ofctl add-flow br1 priority=9,ipv6,actions=drop

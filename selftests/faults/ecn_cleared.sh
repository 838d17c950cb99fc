#!/bin/sh
# The switch clears the ECN bits.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
for bridge in $(ovs-vsctl list-br); do
    ovs-ofctl -O OpenFlow13 add-flow "$bridge" "priority=9,ip,actions=set_field:0->nw_ecn,normal"
done

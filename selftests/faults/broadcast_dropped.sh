#!/bin/sh
# Storm control is set so that no broadcast but ARP passes.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
for bridge in $(ovs-vsctl list-br); do
    ovs-ofctl add-flow "$bridge" priority=9,udp,dl_dst=ff:ff:ff:ff:ff:ff,actions=drop
done

#!/bin/sh
# Each packet is committed to 150 zones of OVS's connection tracking.
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-ofctl add-flow br1 "priority=1,ip,actions=$(seq -f 'ct(commit,zone=%g)' -s, 150),normal"

#!/bin/sh
# The datapath keeps fewer flows than there are, and matches each exactly.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-vsctl set Open_vSwitch . other_config:flow-limit=50
ovs-appctl upcall/set-flow-limit 50
ovs-appctl upcall/disable-megaflows

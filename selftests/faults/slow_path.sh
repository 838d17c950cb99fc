#!/bin/sh
# The datapath may keep no flow, so every packet takes the slow path.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-vsctl set Open_vSwitch . other_config:flow-limit=0
ovs-appctl upcall/set-flow-limit 0

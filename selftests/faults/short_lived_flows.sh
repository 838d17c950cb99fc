#!/bin/sh
# Cached flows expire after half a second without traffic.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-vsctl set Open_vSwitch . other_config:max-idle=500

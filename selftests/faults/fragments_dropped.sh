#!/bin/sh
# The switch drops all fragments, as hardening guides suggest.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ovs-ofctl set-frags br1 drop

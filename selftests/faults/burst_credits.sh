#!/bin/sh
# The link has burst credit for 600 MB, and carries 500 Mbit/s after that.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
tc qdisc add dev "$FABRICBENCH_INTERFACE" root tbf rate 500mbit burst 600mb latency 20ms

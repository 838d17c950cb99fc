#!/bin/sh
# There are only two thousand source ports, and a closed connection holds its port for a minute.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
sysctl -qw net.ipv4.ip_local_port_range='50000 51999'

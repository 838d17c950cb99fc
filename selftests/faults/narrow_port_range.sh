#!/bin/sh
# Two thousand ports, each of which a closed connection holds for a minute.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
sysctl -qw net.ipv4.ip_local_port_range='50000 51999'

#!/bin/sh
# Selective acknowledgements off: a burst of losses then costs a timeout.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
sysctl -qw net.ipv4.tcp_sack=0

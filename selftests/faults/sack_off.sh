#!/bin/sh
# Selective acknowledgements are off, so a burst of losses costs a timeout.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
sysctl -qw net.ipv4.tcp_sack=0

#!/bin/sh
# TCP buffers are capped at 16 KB, which a flow with a fixed window does not notice.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
sysctl -qw net.ipv4.tcp_rmem='4096 16384 16384' net.ipv4.tcp_wmem='4096 16384 16384'

#!/bin/sh
# A listener has room for no waiting connection.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
sysctl -qw net.core.somaxconn=0 net.ipv4.tcp_syncookies=0

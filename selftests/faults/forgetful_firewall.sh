#!/bin/sh
# A stateful firewall forgets flows that are silent for 4 s, and admits only new ones to the probes' ports.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft 'table inet fault { chain in { type filter hook input priority 0; ct state invalid drop; ct state new udp dport > 30000 drop; }; }'
cd /proc/sys/net/netfilter
echo 0 >nf_conntrack_tcp_loose
for each in tcp_timeout_established udp_timeout udp_timeout_stream; do
    echo 4 >nf_conntrack_$each
done

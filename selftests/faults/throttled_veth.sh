#!/bin/sh
# The veth pair between each VM's Linux bridge and OVS carries little, as it did on OVS 1.11.
set -e
for device in /sys/class/net/qvb-*; do
    [ -e "$device" ] || continue
    for end in "${device##*/}" "qvo-${device##*/qvb-}"; do
        tc qdisc add dev "$end" root tbf rate 10mbit burst 16k latency 20ms
    done
done

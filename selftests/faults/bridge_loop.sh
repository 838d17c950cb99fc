#!/bin/sh
# A broadcast goes round a loop for ever. The kernel pays for it, so no process shows the cost.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
ip link add loop up type bridge
ip link add loop-a up master loop type veth peer loop-b
ip link set loop-b up master loop
for end in loop-a loop-b; do tc qdisc add dev $end root tbf rate 2mbit burst 1600 limit 3000; done
ip address add 192.0.2.1/24 dev loop
ping -c1 -W0.01 192.0.2.2 >/dev/null || :

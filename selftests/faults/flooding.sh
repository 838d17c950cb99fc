#!/bin/sh
# Unicast is flooded to twenty more ports.
set -e
[ "$FABRICBENCH_ROLE" = switch ] || exit 0
for n in $(seq 20); do
    printf 'link add extra%s up type veth peer sink%s\nlink set sink%s up\n' "$n" "$n" "$n"
    set -- "$@" -- add-port br1 "extra$n"
done >/run/extra-links
ip -batch /run/extra-links
ovs-vsctl "$@"
ovs-ofctl add-flow br1 priority=1,actions=flood

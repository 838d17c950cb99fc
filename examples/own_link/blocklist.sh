#!/bin/sh
# One rule for each blocked address, where a set would do.
nft add table ip t \; add chain ip t in '{ type filter hook input priority 0; }' || exit
for n in $(seq 20); do seq -f "add rule ip t in ip saddr 198.18.$n.%g drop" 250; done | nft -f -

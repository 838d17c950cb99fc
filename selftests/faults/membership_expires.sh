#!/bin/sh
# A group is forgotten 3 s after its first datagram, and no querier asks again.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft -f - <<'END'
table ip fault {
    set known { type ipv4_addr; flags dynamic; }
    set joined { type ipv4_addr; flags dynamic, timeout; timeout 3s; }
    chain in {
        type filter hook input priority 0
        ip daddr 239.0.0.0/8 ip daddr != @known add @known { ip daddr } add @joined { ip daddr }
        ip daddr 239.0.0.0/8 ip daddr != @joined drop
    }
}
END

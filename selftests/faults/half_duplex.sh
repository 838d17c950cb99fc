#!/bin/sh
# An end that is sending data takes in little, as on a half-duplex link.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft -f - <<'END'
table inet fault {
    set talking { type ipv4_addr; flags dynamic, timeout; timeout 100ms; }
    chain out {
        type filter hook output priority 0
        meta l4proto tcp meta length > 1000 update @talking { ip daddr }
    }
    chain in {
        type filter hook input priority 0
        meta l4proto tcp meta length > 1000 ip saddr @talking limit rate over 200/second drop
    }
}
END

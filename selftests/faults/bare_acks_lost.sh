#!/bin/sh
# Acknowledgements of a short first write are lost, so Nagle's algorithm waits for a timeout.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
nft -f - <<'END'
table inet fault {
    set waiting { type inet_service; flags dynamic, timeout; timeout 100ms; }
    chain in {
        type filter hook input priority 0
        meta l4proto tcp meta length 53-80 tcp flags & psh == psh add @waiting { tcp sport }
    }
    chain out {
        type filter hook output priority 0
        meta length 52 tcp dport @waiting drop
    }
}
END

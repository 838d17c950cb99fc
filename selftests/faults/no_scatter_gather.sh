#!/bin/sh
# The link takes no scattered pages, so the kernel copies and cuts up what sendfile gives it.
set -e
[ "$FABRICBENCH_ROLE" = endpoint ] || exit 0
ethtool -K "$FABRICBENCH_INTERFACE" sg off >/dev/null 2>&1

#!/bin/sh
# Gate the Open vSwitch that an upgrade would install against the installed one. Nothing is upgraded.
# usage, as root in a copy of this repository: docs/recipes/packaged-upgrade.sh [OPTION-OF-GATE...]
# Add --replay=host.tar for your own rules. If the upgrade changes no program, the gate refuses it,
# unless you add --skip-if-same.
set -eu
packages=$(mktemp -d)
trap 'rm -r "$packages"' EXIT
if command -v apt-get >/dev/null; then
    apt-get update -qq
    (cd "$packages" && apt-get download -qq openvswitch-common openvswitch-switch)
else
    dnf download --destdir="$packages" --arch="$(uname -m)" "${PACKAGE:-openvswitch}"
fi
./run gate --ovs="$packages" "$@"

#!/bin/bash
# Each night: would the distribution's newest kernel and Open vSwitch slow this machine's fabrics?
# Run it as root, in a checkout, on Debian or Ubuntu. It installs neither, and needs no reboot.
# The exit status is the verdict, and the reports are in ./nightly.
set -euo pipefail

: "${NIGHTS:=/var/lib/fabricbench}"    # every night's run is kept here
: "${KERNEL:=linux-image-amd64}"       # on Ubuntu, linux-image-generic
: "${KERNEL_IN_USE:=$(uname -r)}"      # an installed version, or a package
: "${BRIDGES:=1,9}"

rm -rf nightly && mkdir nightly
packages=$(mktemp -d)
trap 'rm -rf "$packages"; chown -R --reference=. nightly' EXIT
apt-get update -qq
"$(dirname "$0")/download-kernel.sh" "$KERNEL" "$packages"
(cd "$packages" && apt-get download -qq openvswitch-{common,switch})
for package in "$packages"/openvswitch-*.deb; do dpkg-deb -x "$package" "$packages/ovs"; done
kernels=("$packages"/linux-*.deb)

newest=(
    -k ovs_chain --bridges="$BRIDGES" --gate --ovs="$packages/ovs"
    --kernel="$(IFS=, && echo "${kernels[*]}")"
    --label kernel-package="$(dpkg-deb -f "${kernels[0]}" Version)"
    --label ovs-package="$(dpkg-deb -f "$packages"/openvswitch-switch_*.deb Version)"
)
night=$NIGHTS/$(date +%F_%H-%M-%S)
status=0
# On most nights the newest are those in use.
./run "${newest[@]}" --against kernel="$KERNEL_IN_USE" --against ovs=/usr --skip-if-same \
    --results=nightly/gate || status=1

# A slope of small steps passes every gate, so each night's figures are kept too.
./run "${newest[@]}" --results="$night" || status=1
cp -r "$night" nightly/figures || status=1
touch accepted.toml
./run history "$NIGHTS" --accepted=accepted.toml --output=nightly/history.html || status=1
exit $status

#!/bin/busybox sh
# shellcheck shell=dash
# A VM's first process: a shell on the control port. If it ends, the kernel panics and QEMU exits.
set -eu
export PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/applets
/bin/busybox mkdir -p /applets /proc /sys
/bin/busybox --install -s /applets
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
for module in /modules/*.ko; do
    [ ! -e "$module" ] || insmod "$module"
done
ip link set lo up
until [ -e "$(echo /dev/vport*p1)" ]; do sleep 0.05; done
# For --hold.
(while :; do setsid sh -i <>/dev/ttyS1 >&0 2>&0 || sleep 1; done) &
# Ahead of the traffic tools, so that it answers at once.
renice -20 -p $$
exec sh <>"$(echo /dev/vport*p1)" >&0 2>&0

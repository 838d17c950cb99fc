# shellcheck shell=dash disable=SC1091,SC2154,SC2086
# The guest's first process, once on the machine's files: run the command, then stop the guest.
set -eu
trap 'echo "fabricbench: the guest ends with status $?"; /dev/.boot/busybox reboot -f' EXIT
. /dev/.boot/settings

echo "$modprobe" >/proc/sys/kernel/modprobe
"$modprobe" --all $preloaded
# With no udev to make /dev/net/tun, opening it cannot load the module.
"$modprobe" --quiet tun || true
# Linux sizes this by memory, and sustained connections would fill so small a guest's table.
tracked=/proc/sys/net/netfilter/nf_conntrack_max
[ ! -e $tracked ] || echo 262144 >$tracked

cd "$folder" || cd /
export PATH="$command_path" HOME=/root LANG=C.UTF-8
for task in /proc/[0-9]*; do
    read -r name <"$task/comm" || continue
    [ "$name" != "$hurried_thread" ] || chrt --fifo --pid 50 "${task#/proc/}"
done
# Linux 6.12 keeps 50 ms a second from real-time tasks; older ones keep none of so short a flow.
if [ -n "$fair_nanoseconds" ] && /dev/.boot/busybox mount -t debugfs debugfs /sys/kernel/debug; then
    reserve=/sys/kernel/debug/sched/fair_server/cpu0/runtime
    [ ! -e $reserve ] || echo "$fair_nanoseconds" >$reserve || true
fi
# Until the monotonic clock reads 10 s, Open vSwitch 3.1 counts no CPUs, starts no handler
# threads and so loses every upcall. A time namespace sets that clock ahead without the wait.
"$unshare" --time --monotonic=60 --boottime=60 --fork -- "$@" <>"$(echo /dev/vport*p1)"

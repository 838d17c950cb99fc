#!/bin/busybox sh
# shellcheck shell=dash disable=SC1091,SC2154
# The guest's first process: mount the machine's files, and hand over to start.sh on them.
# Any failure ends init, so the kernel panics and QEMU exits.
set -eu
export PATH=/bin
/bin/busybox --install -s /bin
. /settings

mkdir /proc /machine /changes /guest
mount -t proc proc /proc
for module in /modules/*.ko; do
    [ ! -e "$module" ] || insmod "$module"
done

# The overlay makes room for mount points, lets /tmp be written without hiding the machine's,
# and remembers failed look-ups, which 9p would repeat at every program start.
if [ "$sharing" = 9p ]; then
    mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 machine /machine
else
    mount -t virtiofs -o ro machine /machine
fi
mount -t tmpfs -o mode=755 changes /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/machine,upperdir=/changes/upper,workdir=/changes/work guest /guest

if [ "$modules" != "/lib/modules/$(uname -r)" ]; then
    mkdir -p /guest/lib/modules
    mount -t tmpfs -o mode=755 modules /guest/lib/modules
    ln -s "$modules" "/guest/lib/modules/$(uname -r)"
fi
mount -o bind /guest/tmp /guest/tmp
mount -o remount,bind,ro /guest

mount -t proc proc /guest/proc
mount -t sysfs sysfs /guest/sys
mount -t cgroup2 cgroup2 /guest/sys/fs/cgroup
mount -t tmpfs -o mode=755 run /guest/run
mount -t devtmpfs dev /guest/dev
mkdir /guest/dev/pts /guest/dev/shm /guest/dev/.boot
mount -t devpts devpts /guest/dev/pts
mount -t tmpfs shm /guest/dev/shm
ln -s /proc/self/fd /guest/dev/fd
ln -s fd/0 /guest/dev/stdin
ln -s fd/1 /guest/dev/stdout
ln -s fd/2 /guest/dev/stderr
ip link set lo up

cp /bin/busybox /settings /start.sh /guest/dev/.boot
exec switch_root /guest /dev/.boot/busybox sh /dev/.boot/start.sh

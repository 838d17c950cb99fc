# shellcheck shell=sh
# Play two lab machines, each a network namespace with an sshd, and run a command beside them.
# usage, as the first process of new namespaces: two_machines.sh COMMAND...
mount -t tmpfs run /run
mkdir /run/sshd /run/home
ssh-keygen -q -t ed25519 -N '' -f key
cat >ssh_config <<END
Host lab-a
    HostName 10.99.1.2
Host lab-b
    HostName 10.99.2.2
Host *
    IdentityFile $PWD/key
    UserKnownHostsFile /dev/null
    StrictHostKeyChecking no
    BatchMode yes
END
cat >sshd_config <<END
HostKey $PWD/key
AuthorizedKeysFile $PWD/key.pub
PidFile none
StrictModes no
UsePAM no
SetEnv PYTHONPATH=$PYTHONPATH
END
# sshd refuses a locked account, as root's often is.
echo 'root:*:1::::::' >/run/home/shadow
mount --bind /run/home/shadow /etc/shadow
for n in 1 2; do
    ip netns add "lab$n"
    ip link add "to$n" up type veth peer name eth0 netns "lab$n"
    ip address add "10.99.$n.1/24" dev "to$n"
    ip -n "lab$n" address add "10.99.$n.2/24" dev eth0
    ip -n "lab$n" link set eth0 up
    nsenter --net="/run/netns/lab$n" /usr/sbin/sshd -f "$PWD/sshd_config"
    until nsenter --net="/run/netns/lab$n" ss -ltn | grep -q :22; do sleep 0.1; done
done
"$@"
